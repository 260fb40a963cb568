// Package s3lab gives a test a real S3 server, SeaweedFS, behind a proxy that can be made to fail.
//
// The test runs again in a process of its own, in a network namespace that has only loopback.
// Its environment, which the programs that it starts inherit, has the server's credentials,
// and turns off the look-up of any others. It needs Linux, root, what package netlab
// needs, and weed on the PATH.
package s3lab
