# Why each mutant that no spec catches makes no difference that a spec could judge. docs/mutants.md explains the IDs.
release: v1.37.2
reasons:
- reason: "The code does the same without it: a list is empty, a later check or cap decides alike, or both branches return."
  mutants:
  - daemon_controller.go:457:5:if-false
  - daemon_controller.go:457:19:false
  - daemon_controller.go:483:6:false
  - daemon_controller.go:483:6:true
  - daemon_controller.go:493:5:false
  - daemon_controller.go:539:6:false
  - daemon_controller.go:616:5:false
  - daemon_controller.go:677:5:false
  - daemon_controller.go:827:5:false
  - daemon_controller.go:906:7:false
  - daemon_controller.go:908:5:omit
  - daemon_controller.go:924:4:omit
  - daemon_controller.go:957:7:if-true
  - daemon_controller.go:957:7:true
  - daemon_controller.go:957:33:true
  - daemon_controller.go:1113:33:true
  - daemon_controller.go:1272:5:true
  - daemon_controller.go:1367:7:if-false
  - daemon_controller.go:1374:7:true
  - daemon_controller.go:1469:37:true
  - update.go:104:10:false
  - update.go:106:6:omit
  - update.go:208:8:false
  - update.go:210:6:omit
  - update.go:364:5:false
  - update.go:372:64:true
  - update.go:426:6:true
  - update.go:619:58:true
- reason: "It only changes whether a slice is allocated ahead of time."
  mutants:
  - update.go:99:9:false
  - update.go:100:7:omit
  - update.go:110:9:false
  - update.go:111:7:omit
  - update.go:195:8:false
  - update.go:196:6:omit
  - update.go:214:8:false
  - update.go:215:6:omit
- reason: "It only adds syncs, which write nothing. They cost CPU time, which the benchmarks measure and no spec judges."
  mutants:
  - daemon_controller.go:481:55:false
  - daemon_controller.go:508:5:false
  - daemon_controller.go:516:5:true
  - daemon_controller.go:537:5:if-true
  - daemon_controller.go:631:5:false
  - daemon_controller.go:649:5:true
  - daemon_controller.go:664:21:true
  - daemon_controller.go:664:52:true
  - daemon_controller.go:666:6:if-true
  - daemon_controller.go:666:6:true
  - daemon_controller.go:666:24:true
  - daemon_controller.go:682:5:if-true
  - daemon_controller.go:749:5:false
  - daemon_controller.go:1133:8:true
  - daemon_controller.go:1272:5:if-true
  - daemon_controller.go:1272:36:true
  - daemon_controller.go:1311:5:false
  - daemon_controller.go:1520:5:false
  - daemon_controller.go:1582:6:if-true
  - daemon_controller.go:1582:7:true
  - daemon_controller.go:1582:20:true
  - daemon_controller.go:1582:36:true
  - daemon_controller.go:1582:62:true
  - daemon_controller.go:1582:77:true
  - daemon_controller.go:1582:90:true
- reason: "It only leaves memory unfreed that another handler frees too."
  mutants:
  - daemon_controller.go:341:2:omit
  - daemon_controller.go:352:2:omit
  - daemon_controller.go:1313:3:omit
  - daemon_controller.go:1314:3:omit
  - daemon_controller.go:1521:3:omit
- reason: "A second timer wakes the controller when a pod becomes available."
  mutants:
  - daemon_controller.go:666:6:if-false
  - daemon_controller.go:669:4:omit
- reason: "Expectations hold the controller back for five minutes without the check of its cache, and only a slow spec waits longer."
  mutants:
  - daemon_controller.go:171:5:false
  - daemon_controller.go:177:7:true
  - daemon_controller.go:180:4:omit
- reason: "The check of its cache only saves the controller a conflict on its own status, after which it writes the same."
  mutants:
  - daemon_controller.go:1262:5:false
  - daemon_controller.go:1263:3:omit
- reason: "The controller writes the status again in its next sync, a few milliseconds later."
  mutants:
  - daemon_controller.go:1195:6:true
- reason: "It takes one more request, a read, and ends alike."
  mutants:
  - update.go:547:22:true
- reason: "Nothing promises how many pods are created or deleted in one sync, above 250."
  mutants:
  - daemon_controller.go:1048:5:false
  - daemon_controller.go:1049:3:omit
  - daemon_controller.go:1051:5:false
  - daemon_controller.go:1052:3:omit
- reason: "The API server accepts no empty selector, and no budget in which both maxUnavailable and maxSurge are 0."
  mutants:
  - daemon_controller.go:1327:5:false
  - daemon_controller.go:1328:3:omit
  - update.go:619:5:if-false
  - update.go:621:3:omit
