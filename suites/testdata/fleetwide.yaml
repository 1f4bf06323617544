apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: fleetwides.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Fleetwide, plural: fleetwides}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [tier]
              properties:
                tier: {type: string}
                pod: {type: object, x-kubernetes-preserve-unknown-fields: true}
                pick: {type: object, x-kubernetes-preserve-unknown-fields: true}
                pace:
                  type: object
                  properties:
                    down: {x-kubernetes-int-or-string: true}
            status:
              type: object
              properties:
                wanted: {type: integer}
                up: {type: integer}
