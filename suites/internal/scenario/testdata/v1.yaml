formatVersion: 1
finding:
  guarantee: availability-budget
  message: "a sample of the format"
  subject: "my-controller v1"
  reproduced: "5 of 5"
nodes: 2
alone: true
daemonSet: {select: affinity, maxUnavailable: 50%, minReadySeconds: 1}
steps:
  - {do: clock, node: 2, offset: -1m}
  - {do: fault, effect: lose-reply, write: delete-pod, times: 2}
  - {do: roll, pods: never-ready, when: now}
  - {do: delay-watch, of: pods, when: busy}
