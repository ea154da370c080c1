//go:build !race

package buffers

const raceBuild = false
