# rollcall explore --replay FILE plays this against any subject.
formatVersion: 1
finding:
  guarantee: every-node-served
  message: "node-1 is eligible and has no live pod, only pod daemon-s7m4k (v1) on node-1, Failed and being deleted, which has finished, and a forced resync doesn't help"
  subject: "reference 0da9b89"
  reproduced: "2 of 3"
nodes: 1
steps:
  - {do: hold-pod, node: 1}
  - {do: delay-watch, of: pods}
  - {do: fail-pod, node: 1, when: busy}
  - {do: roll, when: busy}
