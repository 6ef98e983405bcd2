package sealpost_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCodeInTheReadmeCompiles(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllSubmatch(readme, -1)
	require.GreaterOrEqual(t, len(blocks), 2, "a sender and a receiver")

	// An overlay puts each block in this module without writing to the checkout.
	dir, files, packages := t.TempDir(), map[string]string{}, []string{}
	for i, block := range blocks {
		name := fmt.Sprintf("readme%d", i)
		files[filepath.Join(name, "main.go")] = filepath.Join(dir, name+".go")
		packages = append(packages, "./"+name)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".go"), block[1], 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": files})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	args := append([]string{"build", "-overlay", filepath.Join(dir, "overlay.json")}, packages...)
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	top, err := filepath.Glob("*.md")
	require.NoError(t, err)
	docs, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	link, code := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`), regexp.MustCompile("(?s)```.*?```")
	for _, page := range append(top, docs...) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(string(text), ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "in %s", page) && m[2] != "" {
				assert.Contains(t, anchors(t, target), m[2], "%s links to %s", page, target)
			}
		}
	}
}

// anchors returns a page's headings as GitHub spells them in links.
func anchors(t *testing.T, page string) (names []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(string(text), -1) {
		name := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(m[1]), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}
