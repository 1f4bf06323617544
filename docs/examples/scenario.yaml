# A second broken template must not cost a second healthy pod. Up to 1.30 it does.
nodes: 2
daemonSet: {maxUnavailable: 1}
steps:
  - {do: roll, pods: never-ready}
  - {do: roll}
