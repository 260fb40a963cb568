// Package stream makes a [btl.Module] of any listener and dialer. It supplies the
// framing, the handshake that proves the job's key, and the opening and reopening
// of connections. A transport on top of it takes a few dozen lines: see [New].
//
// # Connections
//
// A path is one connection, which the first Send at either end opens. If both
// ends dial at once they settle on one, and nothing is lost. A peer that dials
// again has given the old connection up, so that one is reported as failed and
// the new one takes its place. A dialler whom the other end has not added yet
// keeps trying for two seconds, and longer in a large job.
//
// With [Config.Connections], a path whose long messages have to wait opens further connections
// for them, and keeps those while they make it faster.
//
// A connection need only deliver bytes in order, and let a deadline or Close end a
// call that is blocked. The dialler writes first, and nothing depends on Close to
// deliver what was written. Unless the connection is a socket, whose kernel says what
// has arrived, a module that closes sends a goodbye and waits up to two seconds for
// the peer to hang up. A wrapper of a socket shows it with a method NetConn() net.Conn,
// as a *tls.Conn does.
//
// # TLS
//
// Under [btl.Config.TLS], TLS 1.3 follows the handshake. Both ends are authenticated by
// keys derived from the job's, so there are no certificates to manage.
//
// Under [btl.Config.AutoTLS], which is a job's default, it does so unless the listener is a
// Unix socket, the [Route] is Local, or there is an Engine. The default route is Local
// between two loopback addresses.
//
// # Speed
//
// On Linux, a plain *net.TCPConn or *net.UnixConn is read and written by the
// goroutine that polls, with no hand-off, and bulk payloads go from the kernel
// straight into the receiver's buffer. That goroutine also does any TLS. Any other connection, a wrapper of those
// two included, is served by two goroutines, with one more copy each way.
package stream
