release: v1.37.2
specs:
  admission/gated-pod-waits:
  - daemon_controller.go:1489:3:omit
  - daemon_controller.go:1493:6:false
  - daemon_controller.go:1494:4:omit
  affinity/node-selector-label-removed:
  - daemon_controller.go:863:7:true
  - daemon_controller.go:957:7:if-false
  - daemon_controller.go:963:4:omit
  - daemon_controller.go:960:7:true
  - daemon_controller.go:960:7:false
  - daemon_controller.go:961:5:omit
  - daemon_controller.go:1020:3:omit
  events/finished-pods-explained:
  - daemon_controller.go:891:5:omit
  - daemon_controller.go:897:5:omit
  faults/create-refused-for-long:
  - daemon_controller.go:406:5:true
  - daemon_controller.go:1147:3:omit
  faults/delete-timed-out:
  - daemon_controller.go:1132:5:omit
  faults/every-create-refused:
  - daemon_controller.go:1113:6:if-false
  - daemon_controller.go:1118:4:omit
  faults/namesake-found-by-relist:
  - daemon_controller.go:304:5:false
  - daemon_controller.go:310:3:omit
  - daemon_controller.go:322:5:false
  - daemon_controller.go:328:3:omit
  faults/namesake-of-unseen-creates:
  - daemon_controller.go:232:4:omit
  - daemon_controller.go:350:2:omit
  - daemon_controller.go:322:5:true
  - daemon_controller.go:412:2:omit
  - daemon_controller.go:598:6:false
  faults/new-pod-first-seen-terminating:
  - daemon_controller.go:588:5:false
  faults/orphans-not-adopted-for-predecessor:
  - update.go:481:6:false
  faults/other-pod-is-not-own-create:
  - daemon_controller.go:171:5:false
  - daemon_controller.go:180:4:omit
  - daemon_controller.go:177:7:true
  faults/pod-watch-delayed:
  - daemon_controller.go:304:5:true
  faults/pod-watch-delayed-without-consistency:
  - daemon_controller.go:977:5:true
  - daemon_controller.go:1055:2:omit
  - daemon_controller.go:1359:5:false
  faults/pods-served-without-status:
  - daemon_controller.go:1195:6:false
  - daemon_controller.go:1196:4:omit
  faults/refused-create-retried:
  - daemon_controller.go:406:5:false
  - daemon_controller.go:1372:7:false
  faults/refused-delete-retried:
  - daemon_controller.go:1133:8:false
  faults/revision-watch-delayed:
  - update.go:559:6:false
  faults/status-conflict-retried:
  - daemon_controller.go:1190:88:true
  - daemon_controller.go:1367:7:if-true
  - daemon_controller.go:1372:7:true
  - daemon_controller.go:1374:7:false
  faults/watches-expired:
  - daemon_controller.go:696:5:false
  - daemon_controller.go:702:3:omit
  isolation/look-alike-hides-no-node:
  - daemon_controller.go:1557:30:false
  isolation/others-revisions-come-and-go:
  - daemon_controller.go:518:78:true
  - daemon_controller.go:526:6:false
  - daemon_controller.go:559:5:false
  - daemon_controller.go:565:3:omit
  - daemon_controller.go:573:5:false
  isolation/stalled-rollout-holds-no-other-up:
  - update.go:83:9:true
  - update.go:83:26:true
  - update.go:95:10:true
  - update.go:273:6:true
  - update.go:281:7:true
  lifecycle/deletion-keeps-grace-period:
  - daemon_controller.go:981:4:omit
  - update.go:121:6:true
  - update.go:322:6:true
  lifecycle/duplicate-of-other-template:
  - daemon_controller.go:915:4:omit
  lifecycle/duplicate-removed:
  - daemon_controller.go:906:7:true
  - daemon_controller.go:913:5:omit
  lifecycle/excluded-nodes-emptied-in-turn:
  - daemon_controller.go:637:5:false
  - daemon_controller.go:642:3:omit
  - daemon_controller.go:749:5:true
  - daemon_controller.go:1582:35:false
  lifecycle/failed-pod-replaced:
  - daemon_controller.go:863:7:false
  - daemon_controller.go:892:5:omit
  - daemon_controller.go:878:8:true
  - daemon_controller.go:1178:6:false
  - daemon_controller.go:1224:6:false
  - daemon_controller.go:1225:4:omit
  - daemon_controller.go:1236:5:omit
  - daemon_controller.go:1237:8:false
  - daemon_controller.go:1247:7:false
  lifecycle/failing-pod-backs-off:
  - daemon_controller.go:436:2:omit
  - daemon_controller.go:868:7:true
  - daemon_controller.go:871:7:false
  - daemon_controller.go:886:5:omit
  - daemon_controller.go:878:8:false
  - daemon_controller.go:882:6:omit
  - daemon_controller.go:883:6:omit
  lifecycle/running-pod-outlasts-unscheduled-duplicate:
  - daemon_controller.go:911:4:omit
  - daemon_controller.go:1465:5:if-false
  lifecycle/succeeded-pod-replaced:
  - daemon_controller.go:657:5:false
  - daemon_controller.go:663:3:omit
  - daemon_controller.go:659:6:true
  - daemon_controller.go:696:5:true
  - daemon_controller.go:802:63:true
  - daemon_controller.go:893:14:false
  - daemon_controller.go:898:5:omit
  - daemon_controller.go:1186:3:omit
  lifecycle/terminal-deleting-pod-replaced:
  - daemon_controller.go:802:6:if-false
  - daemon_controller.go:806:4:omit
  lifecycle/terminating-pod-blocks-replacement:
  - daemon_controller.go:802:33:true
  - daemon_controller.go:905:6:false
  lifecycle/which-duplicate-stays:
  - daemon_controller.go:710:5:true
  - daemon_controller.go:1461:58:omit
  - daemon_controller.go:1465:5:if-true
  - daemon_controller.go:1465:37:true
  - daemon_controller.go:1469:5:if-true
  - daemon_controller.go:1469:5:true
  - daemon_controller.go:1473:5:true
  ownership/deletion-takes-everything:
  - daemon_controller.go:715:5:false
  ownership/new-orphan-adopted-unprompted:
  - daemon_controller.go:596:51:true
  - daemon_controller.go:616:5:true
  - daemon_controller.go:621:3:omit
  ownership/nothing-created-while-deleting:
  - daemon_controller.go:1348:5:false
  ownership/orphan-for-no-node:
  - daemon_controller.go:812:4:omit
  ownership/orphans-adopted:
  - daemon_controller.go:516:29:true
  - daemon_controller.go:649:29:true
  - daemon_controller.go:778:6:true
  - update.go:481:6:true
  ownership/pod-changes-hands-unprompted:
  - daemon_controller.go:649:5:if-false
  - daemon_controller.go:651:74:true
  - daemon_controller.go:651:74:false
  - daemon_controller.go:652:4:omit
  - daemon_controller.go:659:6:false
  - daemon_controller.go:682:21:false
  ownership/relabelled-orphan-adopted-unprompted:
  - daemon_controller.go:637:5:true
  - daemon_controller.go:677:5:true
  - daemon_controller.go:682:5:if-false
  - daemon_controller.go:682:5:false
  - daemon_controller.go:684:4:omit
  ownership/relabelled-pod-released:
  - daemon_controller.go:177:7:false
  - daemon_controller.go:710:5:false
  placement/cordoned-node:
  - daemon_controller.go:1399:2:omit
  placement/hundreds-of-nodes:
  - daemon_controller.go:1048:5:false
  - daemon_controller.go:1049:3:omit
  placement/node-name:
  - daemon_controller.go:1412:5:false
  - daemon_controller.go:1412:47:false
  placement/node-selector:
  - daemon_controller.go:860:7:true
  - daemon_controller.go:1418:5:false
  placement/one-pod-per-node:
  - daemon_controller.go:400:5:true
  - daemon_controller.go:425:2:omit
  - daemon_controller.go:588:5:true
  - daemon_controller.go:596:51:false
  - daemon_controller.go:815:3:omit
  - daemon_controller.go:802:6:if-true
  - daemon_controller.go:827:5:true
  - daemon_controller.go:860:7:if-true
  - daemon_controller.go:860:7:if-false
  - daemon_controller.go:860:20:true
  - daemon_controller.go:871:7:true
  - daemon_controller.go:893:14:true
  - daemon_controller.go:1019:3:omit
  - daemon_controller.go:1089:5:omit
  - daemon_controller.go:1163:5:if-true
  - daemon_controller.go:1327:5:true
  - daemon_controller.go:1348:5:true
  - daemon_controller.go:1359:5:true
  - daemon_controller.go:1412:5:true
  - daemon_controller.go:1422:5:true
  - daemon_controller.go:1438:2:omit
  - update.go:124:41:false
  - update.go:125:4:omit
  placement/preempts-lower-priority:
  - daemon_controller.go:649:5:if-true
  resync/duplicate-added:
  - daemon_controller.go:607:3:omit
  resync/label-added:
  - daemon_controller.go:277:4:omit
  - daemon_controller.go:741:9:true
  - daemon_controller.go:754:2:omit
  resync/label-removed:
  - daemon_controller.go:1561:3:omit
  - daemon_controller.go:1557:6:if-true
  resync/node-added:
  - daemon_controller.go:268:2:omit
  - daemon_controller.go:272:2:omit
  - daemon_controller.go:274:4:omit
  - daemon_controller.go:735:2:omit
  - daemon_controller.go:1514:5:true
  - daemon_controller.go:1535:5:true
  - daemon_controller.go:1582:6:if-false
  - daemon_controller.go:1582:6:false
  - daemon_controller.go:1583:4:omit
  resync/pod-removed:
  - daemon_controller.go:263:4:omit
  - daemon_controller.go:724:2:omit
  - daemon_controller.go:715:5:true
  resync/taint-removed:
  - daemon_controller.go:742:3:true
  revisions/hash-collision:
  - update.go:547:22:false
  - update.go:559:6:true
  - update.go:570:6:true
  - update.go:573:6:false
  - update.go:574:4:omit
  revisions/history-limit:
  - daemon_controller.go:988:2:omit
  - update.go:364:5:true
  - update.go:392:3:omit
  - update.go:381:6:true
  - update.go:381:6:false
  - update.go:382:4:omit
  - update.go:384:67:true
  revisions/kept-for-lingering-finished-pod:
  - daemon_controller.go:802:6:true
  revisions/kept-while-in-use:
  - update.go:372:64:false
  - update.go:373:5:omit
  - update.go:384:67:false
  - update.go:385:4:omit
  revisions/kubectl-rollout-undo:
  - update.go:521:2:omit
  revisions/newest-are-kept:
  - update.go:379:2:omit
  - update.go:401:6:true
  - update.go:630:47:omit
  revisions/one-per-template:
  - update.go:301:2:omit
  - update.go:318:3:omit
  - update.go:322:6:false
  - update.go:323:4:omit
  - update.go:325:4:omit
  - update.go:333:3:omit
  - update.go:338:3:omit
  - update.go:343:6:false
  - update.go:345:4:omit
  - update.go:346:4:omit
  - update.go:401:6:false
  - update.go:402:4:omit
  - update.go:510:2:omit
  - update.go:520:2:omit
  - update.go:522:2:omit
  - update.go:546:2:omit
  revisions/orphans-adopted-unprompted:
  - daemon_controller.go:238:2:omit
  - daemon_controller.go:240:4:omit
  - daemon_controller.go:457:5:if-true
  - daemon_controller.go:473:5:true
  - daemon_controller.go:493:5:true
  - daemon_controller.go:498:3:omit
  - daemon_controller.go:537:5:if-false
  - daemon_controller.go:537:5:false
  - daemon_controller.go:539:6:true
  - daemon_controller.go:544:4:omit
  revisions/pods-carry-their-hash:
  - update.go:308:68:true
  revisions/restored-unprompted:
  - daemon_controller.go:243:4:omit
  - daemon_controller.go:246:4:omit
  - daemon_controller.go:508:5:true
  - daemon_controller.go:516:5:if-true
  - daemon_controller.go:524:5:true
  - daemon_controller.go:582:2:omit
  - daemon_controller.go:559:5:true
  - daemon_controller.go:573:5:true
  - daemon_controller.go:578:5:true
  revisions/rollback-to-duplicate:
  - update.go:409:5:true
  - update.go:415:6:false
  - update.go:416:4:omit
  - update.go:426:6:false
  - update.go:438:4:omit
  - update.go:446:6:false
  revisions/second-hash-collision:
  - update.go:576:3:omit
  - update.go:573:6:true
  revisions/which-duplicate-stays:
  - update.go:415:6:true
  - update.go:417:4:omit
  - update.go:450:3:omit
  - update.go:446:6:true
  - update.go:447:4:omit
  rollout/beside-pod-of-deleted-node:
  - daemon_controller.go:1497:7:true
  rollout/change-before-pods-are-available:
  - update.go:95:10:false
  rollout/max-unavailable:
  - update.go:85:5:omit
  - update.go:88:8:false
  - update.go:90:6:omit
  - update.go:124:41:true
  - update.go:273:6:false
  - update.go:274:4:omit
  rollout/old-pod-on-untolerated-node:
  - update.go:597:6:false
  - update.go:598:4:omit
  rollout/percentage-of-no-nodes:
  - update.go:619:5:true
  rollout/percentage-rounds-up:
  - update.go:83:9:if-false
  - update.go:600:3:omit
  - update.go:597:6:true
  - update.go:619:5:if-true
  - update.go:619:35:true
  rollout/pods-written-together:
  - update.go:99:9:true
  - update.go:110:9:true
  rollout/replaces-every-pod:
  - daemon_controller.go:723:2:omit
  - daemon_controller.go:977:5:false
  - update.go:70:5:false
  - update.go:76:7:true
  - update.go:83:9:if-true
  - update.go:83:41:if-true
  - update.go:86:9:true
  - update.go:86:9:false
  - update.go:83:41:true
  - update.go:83:58:true
  - update.go:88:8:true
  - update.go:104:10:true
  - update.go:113:6:omit
  - update.go:280:6:true
  - update.go:280:6:false
  - update.go:284:4:omit
  - update.go:289:4:omit
  - update.go:286:7:true
  - update.go:409:5:false
  - update.go:602:48:true
  rollout/unready-old-pod-uses-budget:
  - update.go:103:6:omit
  rollout/unready-old-pods-replaced:
  - update.go:102:6:omit
  - update.go:121:6:false
  - update.go:122:4:omit
  scaledown/kubectl-drain:
  - daemon_controller.go:657:5:true
  - daemon_controller.go:1557:6:if-false
  - daemon_controller.go:1557:6:false
  - daemon_controller.go:1558:4:omit
  scaledown/no-pending-pod-for-removed-node:
  - daemon_controller.go:1025:2:omit
  - daemon_controller.go:1493:6:true
  - daemon_controller.go:1497:7:false
  - daemon_controller.go:1498:5:omit
  skew/node-ahead-becomes-available:
  - daemon_controller.go:1272:5:if-false
  - daemon_controller.go:1273:3:omit
  status/counts-nodes-and-pods:
  - daemon_controller.go:1181:3:omit
  - daemon_controller.go:1182:3:omit
  - daemon_controller.go:1184:3:omit
  - daemon_controller.go:1185:3:omit
  - daemon_controller.go:1224:6:true
  - daemon_controller.go:1230:4:omit
  - daemon_controller.go:1226:7:true
  - daemon_controller.go:1226:7:false
  - daemon_controller.go:1235:7:true
  - daemon_controller.go:1235:7:false
  - daemon_controller.go:1238:6:omit
  - daemon_controller.go:1248:5:omit
  - daemon_controller.go:1251:7:true
  status/counts-updated-pods:
  - daemon_controller.go:1247:7:true
  status/each-change-written-once:
  - daemon_controller.go:1190:88:false
  status/follows-readiness:
  - daemon_controller.go:260:4:omit
  - daemon_controller.go:631:5:true
  status/follows-taint-removed:
  - daemon_controller.go:1582:76:false
  status/no-writes-when-nothing-changed:
  - daemon_controller.go:1163:5:if-false
  - update.go:343:6:true
  status/observed-generation:
  - daemon_controller.go:224:2:omit
  - daemon_controller.go:257:4:omit
  - daemon_controller.go:481:55:true
  - daemon_controller.go:1170:3:true
  - daemon_controller.go:1179:4:omit
  status/ready-is-not-yet-available:
  - daemon_controller.go:1166:3:true
  - daemon_controller.go:1187:3:omit
  - daemon_controller.go:1237:8:true
  - daemon_controller.go:1262:5:true
  - daemon_controller.go:1364:2:omit
  - daemon_controller.go:1311:5:true
  - daemon_controller.go:1412:7:false
  - daemon_controller.go:1442:2:omit
  status/reported-when-creates-refused:
  - daemon_controller.go:862:3:omit
  - daemon_controller.go:1096:9:true
  - daemon_controller.go:1104:6:omit
  - daemon_controller.go:1115:4:omit
  - daemon_controller.go:1227:5:omit
  status/updated-count-beside-old-pod:
  - daemon_controller.go:1233:4:omit
  status/wrong-counter-corrected:
  - daemon_controller.go:1169:3:true
  - daemon_controller.go:1168:3:true
  - daemon_controller.go:1167:3:true
  - daemon_controller.go:1165:3:true
  - daemon_controller.go:1163:5:true
  - daemon_controller.go:1164:3:true
  - daemon_controller.go:1183:3:omit
  surge/budget-lowered-in-mid-rollout:
  - update.go:256:5:false
  - update.go:257:3:omit
  surge/duplicate-removed-outside-rollout:
  - daemon_controller.go:946:29:true
  surge/duplicates-removed:
  - daemon_controller.go:918:6:true
  - daemon_controller.go:944:4:omit
  - daemon_controller.go:933:7:false
  - daemon_controller.go:934:8:true
  - daemon_controller.go:934:8:false
  - daemon_controller.go:935:6:omit
  - daemon_controller.go:948:9:true
  - daemon_controller.go:1051:5:true
  - update.go:179:8:true
  surge/node-tainted-in-mid-surge:
  - daemon_controller.go:940:6:omit
  - daemon_controller.go:951:9:false
  - daemon_controller.go:953:5:omit
  - daemon_controller.go:1251:7:false
  - daemon_controller.go:1252:5:omit
  surge/old-pod-on-untolerated-node:
  - daemon_controller.go:900:5:omit
  - daemon_controller.go:920:7:if-true
  - daemon_controller.go:920:38:true
  - daemon_controller.go:1048:5:true
  - update.go:70:5:true
  - update.go:166:6:true
  - update.go:166:6:false
  - update.go:167:7:true
  - update.go:167:7:false
  - update.go:168:5:omit
  - update.go:170:13:false
  - update.go:171:7:true
  - update.go:171:7:false
  - update.go:172:5:omit
  - update.go:204:101:false
  - update.go:205:6:omit
  - update.go:206:6:omit
  - update.go:239:67:false
  - update.go:252:4:omit
  surge/old-pod-waits-for-successor:
  - daemon_controller.go:933:7:true
  - daemon_controller.go:936:6:omit
  - daemon_controller.go:939:8:false
  - daemon_controller.go:941:6:omit
  - daemon_controller.go:951:9:true
  - update.go:182:9:true
  - update.go:221:7:false
  - update.go:223:5:omit
  - update.go:224:5:omit
  - update.go:259:36:true
  surge/pods-written-together:
  - daemon_controller.go:1113:6:if-true
  - daemon_controller.go:1113:6:true
  - update.go:195:8:true
  - update.go:214:8:true
  surge/replaces-every-pod:
  - daemon_controller.go:905:6:true
  - daemon_controller.go:920:7:true
  - update.go:158:6:true
  - update.go:177:8:true
  - update.go:179:8:false
  - update.go:217:5:omit
  - update.go:204:101:true
  - update.go:208:8:true
  - update.go:239:67:true
  - update.go:240:71:false
  - update.go:241:4:omit
  - update.go:256:5:true
  - update.go:259:36:false
  surge/successor-of-unready-old-pod:
  - update.go:187:101:true
  surge/template-changed-in-mid-rollout:
  - daemon_controller.go:931:3:omit
  - daemon_controller.go:939:8:true
  - daemon_controller.go:946:6:if-true
  - daemon_controller.go:946:6:true
  surge/terminating-old-pod-is-outside-budget:
  - daemon_controller.go:868:7:false
  - daemon_controller.go:869:5:omit
  - daemon_controller.go:918:6:false
  - daemon_controller.go:920:7:if-false
  - daemon_controller.go:922:5:omit
  surge/unready-old-pod-beside-unready-successor:
  - daemon_controller.go:946:6:if-false
  - daemon_controller.go:948:9:false
  - daemon_controller.go:950:5:omit
  surge/unready-old-pod-is-outside-budget:
  - update.go:182:9:false
  - update.go:198:5:omit
  surge/unready-old-pod-on-untolerated-node:
  - update.go:170:13:true
  - update.go:177:8:false
  - update.go:187:101:false
  - update.go:189:6:omit
  - update.go:190:6:omit
  - update.go:260:3:omit
  taints/no-execute-removes-pod:
  - daemon_controller.go:1440:10:false
  taints/numeric-toleration:
  - daemon_controller.go:1418:5:true
  - daemon_controller.go:1440:49:false
  taints/timed-unreachable-toleration:
  - daemon_controller.go:255:2:omit
  - daemon_controller.go:269:2:omit
  - daemon_controller.go:226:4:omit
  - daemon_controller.go:229:4:omit
  - daemon_controller.go:296:2:omit
  - daemon_controller.go:317:2:omit
  - daemon_controller.go:578:5:false
  - daemon_controller.go:606:3:omit
  - daemon_controller.go:598:6:true
  - daemon_controller.go:834:5:true
  taints/untolerated-keeps-pods-off:
  - daemon_controller.go:1422:5:false
