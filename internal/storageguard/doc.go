// Package storageguard shares out the room that is left in etcd. It does no I/O and
// reads no clock: it is told of each write and of each reading of etcd's size.
//
// Four checks can refuse a write, and each has its own job:
//
//   - The step keeps the file under 95% of the quota. Between two readings, the guard
//     admits only what would fit if all of it made the file grow. This check trusts no estimate.
//   - The share decides who stops once the file is 80% used. Each writer may have added a
//     quarter of what is left below 90%, so the share falls as etcd fills. The largest
//     users stop first, and there is room for a newcomer however many they are.
//   - The bound on rewrites shares out, in the same way, what compaction has yet to free.
//   - The bound on objects does so for the count of one resource.
//
// A clean-up meets only the step, and a bound of its own on the objects that it stores again.
//
// etcd's file never shrinks, and the API server does not say how much of it is in use.
// The guard learns that from the objects that the file held when it last grew.
//
// A Rule has no lock. A Guard puts one mutex around its rules, and calls nothing under it.
package storageguard
