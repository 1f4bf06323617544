# rollcall explore --replay FILE plays this against any subject.
formatVersion: 1
finding:
  guarantee: every-node-served
  message: "node-2 is eligible and has no pod, and a poke doesn't help"
  subject: "reference"
  reproduced: "3 of 3"
nodes: 1
daemonSet: {maxUnavailable: 1}
steps:
  - {do: delay-watch, of: pods}
  - {do: add-node, node: 2, when: busy}
  - {do: roll, pods: ready, when: busy}
  - {do: expire-watch, of: pods, when: busy}
