# rollcall explore --replay FILE plays this against any subject.
formatVersion: 1
finding:
  guarantee: claims-follow-selector
  missedWakeUp: true
  message: "pod daemon-22x8q (v1) on node-1, Ready, no longer matches the selector and isn't released, until a poke wakes the subject"
  subject: "reference"
  reproduced: "5 of 5"
nodes: 1
steps:
  - {do: recreate, how: orphan}
  - {do: disown-pod, node: 1, when: busy}
