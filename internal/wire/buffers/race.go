//go:build race

package buffers

// The race detector does not watch mapped memory. So its builds unmap a buffer at Release, and a later use crashes.
const raceBuild = true
