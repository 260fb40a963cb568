// Package bml is the rail manager. It opens the transports, works out which rails reach each
// peer, chooses a path for each frame, stripes long messages, and takes a failed path out of
// use until it heals.
//
// Each pml.Engine runs one. A program that uses mpi or pml needs only [Config], [Event] and
// the types that describe state. The rest of this page is for the author of a messaging layer
// of their own, which is called the owner. The example is the smallest one that survives the
// failure of a rail.
//
// # The parts
//
// A rail is one module of a transport, such as tcp on eth0. A [Path] is one rail's way to one
// peer, and a [Route] is all the paths to that peer. Of the paths that are up, those with the
// highest priority are active, and the rest stand by. A [Policy] can set the priorities for each
// peer. A [Manager] holds a rank's rails and routes, and calls back its [Owner].
// [Manager.ReachablePeers] and [Manager.ReachingRails] give the bitmaps from which routes are made.
//
// The manager keeps no frame and adds no header. Sequence numbers, acks, retransmission,
// checksums and flow control are the owner's. [Route.Limits] says how long a header and a
// payload may be. A header of btl.MaxHeader - btl.SpareHeader bytes fits every rail.
//
// # Locking
//
// The manager has no lock, and no goroutine or timer of its own. Calls to it, and to its routes
// and paths, must not overlap, so an owner with several goroutines puts one lock around them all.
// The owner's methods are called from inside those calls, with that lock held. They may look up
// routes and record what has happened, but must leave sending until the manager has returned.
// Only Owner.Wake is called from other goroutines.
//
// # The order of calls
//
//  1. [Open] the manager.
//  2. Get [Manager.Card] to the other ranks by some other means. Pass their cards through
//     [ParseCard] to [Manager.AddPeers].
//  3. Ask for the [Manager.Route] to a peer, and [Path.Send] frames on [Route.Best]. Put the
//     path's [Stamp] in every header, and give that of every arriving frame to [Path.Received].
//  4. In a loop, call [Manager.Poll], call [Manager.Tick] every [TickInterval], and then send
//     what has become due. [Manager.Flush] follows any frames that were sent with More.
//  5. With nothing to do, call [Manager.Arm]. Unless it reports work, sleep until Owner.Wake.
//     Wake up for the next tick too, if the last Tick asked for it or any peer is not [Idle].
//  6. Call [Manager.BeginClose], say goodbye to the peers, and call [Manager.Close].
//
// A long message is cut into chunks, each sent on [Route.BulkPath], or is copied through
// [Route.MemoryPaths], in pieces that each take [CopyPath].
//
// # Loss and failover
//
// The manager finds out that a path has failed, and picks another. For no frame to be lost with
// it, the owner must do these things:
//
//   - Keep each frame until the peer has acknowledged it. Only [btl.Durable] delivery makes
//     that needless.
//   - On Owner.FramesLost, retransmit the kept frames that went on that path. A
//     [btl.BestEffort] path also loses frames without a word, so it needs a timer as well.
//   - Number the frames. They can arrive twice or out of order. An owner that drops one for
//     being early calls [Path.RequestRetransmit].
//   - Answer Owner.Interest truthfully. Nothing is checked for a peer that is [Idle].
//   - Send a probe on each path that has one due ([Path.ProbeDue]), even if the path is down,
//     and answer a peer's probe on the path that brought it.
//   - Wait for Owner.Ready while [Route.Best] is nil or [Path.Full].
//
// # Slow is not dead
//
// A path fails on an error from its module, for silence while another path to the same peer
// answers, or when the owner finds that it answers and delivers nothing ([Path.FailOver]). It
// is then held down for a time that grows with each failure, and heals when it answers a probe.
//
// The owner is told when there is proof that a peer has exited, and when a peer has been silent
// on every path for the peer timeout. That time is counted only while this rank itself runs, and
// never ends a peer that can reach this rank's memory. Giving the peer up is then the owner's
// decision: it fails what waits for the peer, and calls [Manager.ReportPeerFailed] and
// [Manager.RemovePeer].
package bml
