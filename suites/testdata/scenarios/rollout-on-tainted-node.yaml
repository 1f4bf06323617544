nodes: 2
steps:
  - {do: taint, node: 1, effect: NoSchedule}
  - {do: roll, when: now}
