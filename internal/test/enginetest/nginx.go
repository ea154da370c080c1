package enginetest

import (
	"fmt"
	"strings"
)

// nginxReady is answered by nginx itself, so that waiting for it sends the upstream nothing.
const nginxReady = "/nginx-ready"

// nginxConfig changes no default that bears on relaying.
// The arguments are the working folder, the address to listen on, the upstream, the directives and any group of upstreams.
const nginxConfig = `
daemon off;
master_process off;
pid %[1]s/nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
	%[5]s
	server {
		listen %[2]s;
		location = ` + nginxReady + ` { return 200; }
		location / {
			proxy_pass http://%[3]s;
			%[4]s
		}
	}
}
`

// Nginx starts nginx in front of an upstream, host:port or http://host:port, and returns its host:port.
// It runs on its defaults, apart from the directives, such as "proxy_buffering off;". It is stopped when its test ends.
func Nginx(t T, upstream string, directives ...string) (addr string) {
	t.Helper()
	return nginx(t, strings.TrimPrefix(upstream, "http://"), strings.Join(directives, "\n"), "")
}

// Balancer starts nginx in front of several engines, and returns its host:port. It takes them in turn, unless method
// is a directive such as "hash $http_x_user;". It names the engine in X-Backend.
func Balancer(t T, method string, engines ...*Engine) (addr string) {
	t.Helper()
	var servers strings.Builder
	for _, e := range engines {
		fmt.Fprintf(&servers, "server %s; ", e.Addr)
	}
	return nginx(t, "engines", "proxy_buffering off; add_header X-Backend $upstream_addr always;", fmt.Sprintf("upstream engines { %s %s}", method, &servers))
}

func nginx(t T, upstream, directives, group string) (addr string) {
	t.Helper()
	program := Tool(t, "nginx")
	e, _ := newEngine(t, t.TempDir())
	config := fmt.Sprintf(nginxConfig, e.Dir, e.Addr, upstream, directives, group)
	path := e.write(t, "nginx.conf", []byte(config))
	e.start(t, nginxReady, e.command(t, program, "-e", "stderr", "-p", e.Dir, "-c", path))
	return e.Addr
}
