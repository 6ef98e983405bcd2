// Package install_test gets sealpost as a user does: from outside the checkout,
// at a commit. It tests what is committed, not the working tree.
package install_test

import (
	"bytes"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sealpost/sealpost/signer"
	"github.com/sealpost/sealpost/webhooktest"
)

const module = "github.com/sealpost/sealpost"

func TestFromOutsideTheCheckout(t *testing.T) {
	user, clone := newUser(t)
	commit := user.run(t, clone, "git", "rev-parse", "HEAD")

	t.Run("go install gives a working command", func(t *testing.T) {
		dir := t.TempDir()
		user := append(user, "GOBIN="+dir)
		user.run(t, dir, "go", "install", module+"/cmd/sealpost@"+commit)
		sealpost, err := exec.LookPath(filepath.Join(dir, "sealpost"))
		require.NoError(t, err)
		assert.Regexp(t, `mod\t`+module+`\tv`, user.run(t, dir, "go", "version", "-m", sealpost))

		secret := user.run(t, dir, sealpost, "secret")
		user = append(user, "SEALPOST_SECRET="+secret)
		write(t, dir, "body.json", `{"id":"evt_1"}`)
		write(t, dir, "headers.txt", user.run(t, dir, sealpost, "sign", "--scheme", "stripe", "body.json"))
		assert.Equal(t, "verified", user.run(t, dir, sealpost, "verify", "--scheme", "stripe", "--headers", "headers.txt", "body.json"))

		receiver := webhooktest.NewReceiver(signer.Kennmarq)
		require.NoError(t, receiver.SetSecret(secret))
		server := httptest.NewServer(receiver)
		defer server.Close()
		user.run(t, dir, sealpost, "send", "--profile", "kennmarq", "--type", "mark.completed", server.URL)
		assert.Equal(t, "mark.completed", receiver.Attempts()[0].Event.Type)
		user.run(t, dir, sealpost, "check", "--profile", "kennmarq", server.URL)
	})

	t.Run("go get builds the README's programs", func(t *testing.T) {
		readme := user.run(t, clone, "git", "show", "HEAD:README.md")
		var all string
		for i, block := range regexp.MustCompile("(?ms)^```go\n(package main\n.*?)^```$").FindAllStringSubmatch(readme, -1) {
			dir := t.TempDir()
			user.run(t, dir, "go", "mod", "init", fmt.Sprint("program", i+1))
			user.run(t, dir, "go", "get", module+"@"+commit)
			write(t, dir, "main.go", block[1])
			user.run(t, dir, "go", "get", ".") // what else the program imports
			user.run(t, dir, "go", "build", ".")
			all += block[1]
		}
		assert.Contains(t, all, module+"/delivery", "the README has no whole sender")
		assert.Contains(t, all, module+"/verifier", "the README has no whole receiver")
	})
}

// A shell runs programs with these variables added to the environment.
type shell []string

// newUser clones HEAD, and returns a shell in which the module's path leads to
// that clone.
//
// The shell has a module cache of its own, so the real one never learns of a
// version that was not published. The real one serves it the dependencies,
// checked against go.sum, so it needs no network.
func newUser(t *testing.T) (user shell, clone string) {
	var here shell
	clone = filepath.Join(t.TempDir(), "sealpost")
	here.run(t, ".", "git", "clone", "--quiet", filepath.Join("..", ".."), clone)
	here.run(t, clone, "git", "checkout", "--quiet", "-B", "main") // HEAD may be detached
	here.run(t, clone, "go", "mod", "download")
	downloads := filepath.Join(here.run(t, ".", "go", "env", "GOMODCACHE"), "cache", "download")

	return shell{
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + fileURL(clone) + ".insteadOf",
		"GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=" + module, "GONOPROXY=" + module,
		"GOMODCACHE=" + t.TempDir(),
		"GOPROXY=" + fileURL(downloads), "GOSUMDB=off",
		"GOWORK=off", "GOTOOLCHAIN=local",
		// With -trimpath, the build cache outlives the temporary folders.
		"GOFLAGS=-modcacherw -trimpath",
	}, clone
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

// run returns the output of a program that must succeed.
func (s shell) run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), s...)
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return strings.TrimSpace(string(stdout))
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}
