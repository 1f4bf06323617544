package model

// SnapshotOf is exported to the external test, which must be external since the spec catalogue imports this package.
var SnapshotOf = snapshotOf
