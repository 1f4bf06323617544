# Why each mutant that no spec catches makes no difference that a spec could judge. docs/selftest.md explains the IDs.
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
  - daemon_controller.go:834:5:false
  - daemon_controller.go:1096:9:false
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
  - daemon_controller.go:1051:5:false
  - daemon_controller.go:1052:3:omit
- reason: "The API server accepts no empty selector, and no budget in which both maxUnavailable and maxSurge are 0."
  mutants:
  - daemon_controller.go:1327:5:false
  - daemon_controller.go:1328:3:omit
  - update.go:619:5:if-false
  - update.go:621:3:omit
- reason: "It only matters once the controller is shutting down."
  mutants:
  - daemon_controller.go:400:5:false
  - daemon_controller.go:1514:5:false
- reason: "It only matters after an error from the controller's own cache, which has none to give."
  mutants:
  - daemon_controller.go:1520:5:true
  - daemon_controller.go:1526:2:omit
- reason: "It only matters if a node or pod leaves the controller's cache between two steps of one sync, and then costs a retry."
  mutants:
  - daemon_controller.go:1535:5:false
  - update.go:246:8:false
  - update.go:246:8:true
  - update.go:247:6:omit
- reason: "It only matters for a template generation that isn't a number, which the API server doesn't store."
  mutants:
  - daemon_controller.go:1066:3:omit
  - daemon_controller.go:1245:5:omit
  - update.go:278:4:omit
- reason: "The controller itself never calls this function."
  mutants:
  - daemon_controller.go:1453:2:omit
- reason: "The sync has already created or deleted the node's pods, and waits to see that before it gets here."
  mutants:
  - update.go:76:7:false
  - update.go:79:5:omit
  - update.go:80:5:omit
  - update.go:83:41:if-false
  - update.go:158:6:false
  - update.go:161:4:omit
  - update.go:162:4:omit
  - update.go:221:7:true
  - update.go:228:4:omit
  - update.go:281:7:false
  - update.go:286:7:false
  - update.go:602:48:false
  - update.go:603:4:omit
- reason: "It only makes the back-off before a later retry longer, and nothing promises how long that is."
  mutants:
  - daemon_controller.go:407:3:omit
- reason: "It turns on a check that only makes the controller wait for its cache."
  mutants:
  - daemon_controller.go:171:5:true
- reason: "Another handler wakes the controller for the same change, or the object's removal does."
  mutants:
  - daemon_controller.go:473:5:false
  - daemon_controller.go:476:3:omit
  - daemon_controller.go:516:5:if-false
  - daemon_controller.go:518:78:false
  - daemon_controller.go:519:4:omit
  - daemon_controller.go:537:21:false
  - daemon_controller.go:591:3:omit
- reason: "A revision that someone else has edited is put right at the next sync, and nothing promises that it is sooner."
  mutants:
  - daemon_controller.go:524:5:false
  - daemon_controller.go:526:6:true
  - daemon_controller.go:530:3:omit
- reason: "The same check has already failed for the DaemonSet's revisions, which are adopted first."
  mutants:
  - daemon_controller.go:778:6:false
- reason: "While the controller waits to see its pods, the check of its cache ends the sync before it gets here."
  mutants:
  - daemon_controller.go:1178:6:true
- reason: "It only changes which of two duplicates stays if both are unscheduled, or were created in the same second. Nothing promises either."
  mutants:
  - daemon_controller.go:1465:5:true
  - daemon_controller.go:1469:5:if-false
  - daemon_controller.go:1473:5:false
- reason: "It only changes how soon old pods leave nodes that the new template doesn't tolerate, which nothing promises."
  mutants:
  - update.go:240:71:true
- reason: "It only matters for a revision without a hash label. No controller writes one, and nothing promises its repair."
  mutants:
  - update.go:308:68:false
  - update.go:310:4:omit
  - update.go:311:4:omit
- reason: "A collisionCount that rises by two gives a free name as well as one that rises by one."
  mutants:
  - update.go:570:6:false
