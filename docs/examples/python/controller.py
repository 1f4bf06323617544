#!/usr/bin/env python3
"""A small DaemonSet controller that polls, with only the standard library. It is an example, and not meant for real clusters.

Each round lists the DaemonSets, the nodes and the pods, and writes what differs from the DaemonSets' specs. The lists are never
stale, so the controller keeps no state but the back-off for pods that have ended.
"""
import base64
import copy
import hashlib
import http.client
import json
import math
import os
import re
import ssl
import sys
import time
import urllib.parse

PERIOD = 0.25  # seconds between two rounds
HASH_LABEL = "controller-revision-hash"


class Refused(Exception):
    """The API server has answered with an error, or not at all."""


class Client:
    def __init__(self, kubeconfig):
        with open(kubeconfig, encoding="utf-8") as file:
            config = dict(re.findall(r"^\s*(server|certificate-authority-data|token): (\S+)$", file.read(), re.MULTILINE))
        tls = ssl.create_default_context(cadata=base64.b64decode(config["certificate-authority-data"]).decode())
        tls.verify_flags |= ssl.VERIFY_X509_STRICT
        self.connection = http.client.HTTPSConnection(urllib.parse.urlsplit(config["server"]).netloc, context=tls, timeout=60)
        self.token = config["token"]

    def send(self, method, path, body=None):
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            self.connection.request(method, path, body and json.dumps(body), {"Authorization": "Bearer " + self.token, "Content-Type": content})
            response = self.connection.getresponse()
            text = response.read()
        except (OSError, http.client.HTTPException) as error:
            self.connection.close()
            raise Refused(f"{method} {path}: {error}") from error
        if response.status >= 300:
            raise Refused(f"{method} {path}: {response.status} {text[:200]}")
        return json.loads(text)

    def list(self, path):
        items, token = [], ""
        while True:
            page = self.send("GET", path + "?" + urllib.parse.urlencode({"limit": 50, "continue": token}))
            items += page["items"]
            token = page["metadata"].get("continue")
            if not token:
                return items


def tolerations(spec):
    """Returns the template's tolerations, and those that every daemon pod gets."""
    added = {"not-ready": "NoExecute", "unreachable": "NoExecute"}
    added |= dict.fromkeys(["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"], "NoSchedule")
    if spec.get("hostNetwork"):
        added["network-unavailable"] = "NoSchedule"
    automatic = [{"key": "node.kubernetes.io/" + key, "operator": "Exists", "effect": effect} for key, effect in added.items()]
    replaced = {(t["key"], t["effect"]) for t in automatic}
    return [t for t in spec.get("tolerations", []) if (t.get("key"), t.get("effect")) not in replaced] + automatic


def tolerates(toleration, taint):
    return (toleration.get("effect") in (None, taint["effect"]) and toleration.get("key") in (None, taint["key"])
            and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")))


def meets(requirement, value):
    operator, values = requirement["operator"], requirement.get("values", [])
    if operator in ("Gt", "Lt"):
        if not re.fullmatch(r"-?\d+", value or ""):
            return False
        return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
    return {"In": value in values, "NotIn": value not in values, "Exists": value is not None, "DoesNotExist": value is None}[operator]


def required_terms(spec):
    return spec.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", [])


def fit(spec, node):
    """Returns whether a node should get a pod, and whether it may keep one."""
    name, labels = node["metadata"]["name"], node["metadata"].get("labels", {})

    def matches(term):
        results = [meets(r, labels.get(r["key"])) for r in term.get("matchExpressions", [])] + [meets(r, name) for r in term.get("matchFields", [])]
        return bool(results) and all(results)

    terms = required_terms(spec)
    if spec.get("nodeName", name) != name or not spec.get("nodeSelector", {}).items() <= labels.items() or terms and not any(map(matches, terms)):
        return False, False
    effects = {taint["effect"] for taint in node["spec"].get("taints", []) if not any(tolerates(t, taint) for t in tolerations(spec))}
    return not effects & {"NoSchedule", "NoExecute"}, "NoExecute" not in effects


def node_of(pod):
    pins = [r["values"][0] for term in required_terms(pod["spec"]) for r in term.get("matchFields", [])]
    return pod["spec"].get("nodeName") or next(iter(pins), None)


def finished(pod):
    return pod["status"]["phase"] in ("Failed", "Succeeded")


def terminating(resource):
    return "deletionTimestamp" in resource["metadata"]


def ready(pod):
    return any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"].get("conditions", []))


class Sync:
    """One round's work for one DaemonSet."""

    def __init__(self, client, back_offs, ds, pods):
        self.client, self.back_offs, self.ds, self.meta = client, back_offs, ds, ds["metadata"]
        self.hash = hashlib.sha256(json.dumps(ds["spec"]["template"], sort_keys=True).encode()).hexdigest()[:10]
        self.pods_path = f"/api/v1/namespaces/{self.meta['namespace']}/pods"
        self.pods_on = {}
        for pod in pods:
            owners = [o["uid"] for o in pod["metadata"].get("ownerReferences", []) if o.get("controller")]
            if owners == [self.meta["uid"]] and pod["metadata"]["namespace"] == self.meta["namespace"]:
                self.pods_on.setdefault(node_of(pod), []).append(pod)

    def current(self, pod):
        return pod["metadata"].get("labels", {}).get(HASH_LABEL) == self.hash

    def create(self, node):
        pod = copy.deepcopy(self.ds["spec"]["template"])
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": self.meta["name"], "uid": self.meta["uid"]}
        pod["metadata"] |= {"generateName": self.meta["name"] + "-", "ownerReferences": [owner | {"controller": True, "blockOwnerDeletion": True}]}
        pod["metadata"]["labels"][HASH_LABEL] = self.hash
        pod["spec"]["tolerations"] = tolerations(pod["spec"])
        pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        affinity = pod["spec"].setdefault("affinity", {}).setdefault("nodeAffinity", {})
        affinity["requiredDuringSchedulingIgnoredDuringExecution"] = {"nodeSelectorTerms": [pin]}
        self.client.send("POST", self.pods_path, pod)

    def delete(self, pod):
        self.client.send("DELETE", f"{self.pods_path}/{pod['metadata']['name']}", {"preconditions": {"uid": pod["metadata"]["uid"]}})

    def delete_finished(self, node, pod):
        """Deletes a pod that has ended, after a delay that doubles for each on the node."""
        key = (self.meta["uid"], self.hash, node)
        not_before, delay = self.back_offs.get(key, (0, 1))
        if time.monotonic() >= not_before:
            self.delete(pod)
            self.back_offs[key] = (time.monotonic() + delay, min(2 * delay, 900))

    def serve(self, node, wanted, may_stay):
        """Leaves a node with the one pod that it should have, or with none. Returns that pod, if it was there already."""
        pods = self.pods_on.get(node, [])
        live = [pod for pod in pods if not finished(pod) and not terminating(pod)]
        live.sort(key=lambda pod: ("nodeName" not in pod["spec"], pod["metadata"]["creationTimestamp"], pod["metadata"]["name"]))
        for pod in live[1:] if may_stay else live:
            self.delete(pod)
        for pod in pods:
            if finished(pod) and not terminating(pod):
                self.delete_finished(node, pod)
        if wanted and all(finished(pod) and terminating(pod) for pod in pods):
            self.create(node)
        return live[0] if live and may_stay else None

    def roll(self, served):
        """Deletes old pods as far as the budget allows. served has the pod, or None, of each node that should have one."""
        strategy = self.ds["spec"]["updateStrategy"]
        if strategy["type"] == "OnDelete":
            return
        budget = strategy["rollingUpdate"]["maxUnavailable"]
        if isinstance(budget, str):
            budget = math.ceil(int(budget.rstrip("%")) * len(served) / 100)
        left = max(1, budget) - sum(not (pod and ready(pod)) for pod in served)
        old = [pod for pod in served if pod and not self.current(pod)]
        for pod in [pod for pod in old if not ready(pod)] + [pod for pod in old if ready(pod)][:max(0, left)]:
            self.delete(pod)

    def write_status(self, fits):
        wanted = [name for name, (should_run, _) in fits.items() if should_run]
        running = {name: [pod for pod in self.pods_on.get(name, []) if not finished(pod)] for name in fits}
        available = sum(any(map(ready, running[name])) for name in wanted)
        status = {
            "observedGeneration": self.meta["generation"],
            "desiredNumberScheduled": len(wanted),
            "currentNumberScheduled": sum(bool(running[name]) for name in wanted),
            "updatedNumberScheduled": sum(any(map(self.current, running[name])) for name in wanted),
            "numberMisscheduled": sum(bool(pods) for name, pods in running.items() if name not in wanted),
            "numberReady": available, "numberAvailable": available, "numberUnavailable": len(wanted) - available,
        }
        if any(self.ds["status"].get(key, 0) != value for key, value in status.items()):
            path = f"/apis/apps/v1/namespaces/{self.meta['namespace']}/daemonsets/{self.meta['name']}/status"
            self.client.send("PATCH", path, {"metadata": {"uid": self.meta["uid"]}, "status": status})

    def run(self, nodes):
        fits = {node["metadata"]["name"]: fit(self.ds["spec"]["template"]["spec"], node) for node in nodes}
        try:
            served = {name: self.serve(name, *fits[name]) for name in fits}
            for name in self.pods_on.keys() - fits.keys():  # Pod GC removes only the pods that were bound to a deleted node.
                for pod in self.pods_on[name]:
                    if "nodeName" not in pod["spec"] and not terminating(pod):
                        self.delete(pod)
            self.roll([pod for name, pod in served.items() if fits[name][0]])
        finally:
            self.write_status(fits)


def main():
    client, back_offs = Client(os.environ["KUBECONFIG"]), {}
    while True:
        time.sleep(PERIOD)
        try:
            daemon_sets, nodes, pods = client.list("/apis/apps/v1/daemonsets"), client.list("/api/v1/nodes"), client.list("/api/v1/pods")
        except Refused as error:
            print(error, file=sys.stderr)
            continue
        for ds in daemon_sets:
            try:
                if not terminating(ds):
                    Sync(client, back_offs, ds, pods).run(nodes)
            except Refused as error:
                print(error, file=sys.stderr)


if __name__ == "__main__":
    main()
