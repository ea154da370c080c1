package enginetest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// isolatedVariable is set for a test that runs in a network namespace of its own.
const isolatedVariable = "TOKWIRE_TEST_ISOLATED"

// Isolated runs a top-level test again in a network namespace that has only loopback, so that no program which it
// starts can reach anything else. It reports whether the caller is that run. If not, the caller must return.
func Isolated(t *testing.T) bool {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		if err := useOnlyLoopback(); err != nil {
			t.Fatal(err)
		}
		return true
	}
	unshare := Tool(t, "unshare")
	flags := []string{"--net"}
	if os.Getuid() != 0 {
		flags = append(flags, "--map-root-user")
	}
	if out, err := exec.Command(unshare, append(flags, "true")...).CombinedOutput(); err != nil {
		missing(t, fmt.Errorf("no network namespace can be made here: %w: %s", err, out))
	}
	cmd := exec.CommandContext(t.Context(), unshare, append(flags, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	out, err := cmd.CombinedOutput()
	switch {
	case err != nil:
		t.Errorf("%v\n%s", err, out)
	case strings.Contains(string(out), "--- SKIP"):
		t.Skipf("%s", out)
	default:
		t.Logf("%s", out)
	}
	return false
}

// useOnlyLoopback brings loopback up, and fails if any other interface is.
func useOnlyLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, other := range interfaces {
		if other.Flags&net.FlagLoopback == 0 && other.Flags&net.FlagUp != 0 {
			return fmt.Errorf("the namespace has the interface %s", other.Name)
		}
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// Codex returns a command that runs OpenAI's Codex with an empty environment. Only an Isolated test may have one.
func Codex(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		t.Fatal("Codex runs only in a network namespace of its own")
	}
	cmd := Node(t, pinned(t, "clients/node_modules/@openai/codex/bin/codex.js"), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}
