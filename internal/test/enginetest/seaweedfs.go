package enginetest

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
)

const (
	// Bucket exists in the store that SeaweedFS starts.
	Bucket = "records"

	accessKey, secretKey = "test", "test-secret"
)

// S3Env points AWS's client at a store on host:port, and keeps it from asking any other host.
func S3Env(addr string) []string {
	return []string{
		"AWS_ENDPOINT_URL=http://" + addr, "AWS_ENDPOINT_URL_S3=http://" + addr,
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_PROFILE=", "AWS_SESSION_TOKEN=", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// SeaweedFS starts an S3 store on loopback, which takes only the credentials of S3Env.
func SeaweedFS(t T) *Engine {
	t.Helper()
	program := pinned(t, "seaweedfs/bin/weed")
	e, port := newEngine(t, t.TempDir())
	const identities = `{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","List","Write"]}]}`
	filer := FreeAddr(t)
	portOf := func(addr string) string {
		_, port, _ := net.SplitHostPort(addr)
		return port
	}
	args := []string{
		"server", "-dir=" + e.Dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-volume.max=64", "-volume.preStopSeconds=0", "-volume.minFreeSpace=0",
		"-filer", "-filer.port=" + portOf(filer), "-filer.localSocket=" + filepath.Join(e.Dir, "f"),
		"-s3", "-s3.port=" + port, "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-s3.localSocket=" + filepath.Join(e.Dir, "s"),
		"-s3.config=" + e.write(t, "s3.json", fmt.Appendf(nil, identities, accessKey, secretKey)),
	}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port.grpc", "s3.port.grpc"} {
		args = append(args, "-"+name+"="+portOf(FreeAddr(t)))
	}
	cmd := e.command(t, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Kill() } // a gentle stop takes many seconds
	e.start(t, "/status", cmd)

	// A bucket is a folder of the filer.
	res, err := http.Post("http://"+filer+"/buckets/"+Bucket+"/", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusCreated {
		t.Fatal("making the bucket: " + res.Status)
	}
	return e
}
