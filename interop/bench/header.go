package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
)

// header says what the figures were measured on. The databases' settings are
// read back from connections like those that the contenders get.
func (b *bench) header(ctx context.Context) error {
	b.printf("# sealpost benchmarks\n\n")
	b.printf("- CPU: %s, %d cores, shared by the sender, the receiver and a local database\n", cpuName(), runtime.GOMAXPROCS(0))
	b.printf("- Go: %s %s/%s\n", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	for _, e := range b.engines {
		err := withDatabase(ctx, e, func(db *database) error {
			query, driver := `SELECT sqlite_version() || ', journal_mode=' || journal_mode || ', synchronous=' ||
				CASE synchronous WHEN 2 THEN 'FULL' ELSE synchronous END FROM pragma_journal_mode, pragma_synchronous`, "modernc.org/sqlite"
			if e == postgres {
				query, driver = `SELECT current_setting('server_version') || ', ' || string_agg(name || '=' || current_setting(name), ', ' ORDER BY name)
					FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit', 'full_page_writes', 'shared_buffers', 'autovacuum')`, "github.com/jackc/pgx/v5"
			}
			var settings string
			if err := db.admin.QueryRowContext(ctx, query).Scan(&settings); err != nil {
				return err
			}
			b.printf("- %s: %s; driver %s %s\n", e, settings, driver, version(driver))
			return nil
		})
		if err != nil {
			return err
		}
	}
	if b.peers {
		b.printf("- River: %s, on riverpgxv5 and riversqlite; tuned is %s workers and a fetch cooldown of %v\n",
			version("github.com/riverqueue/river"), whole(tunedRiver.workers), tunedRiver.cooldown)
	}
	if b.scale != 1 {
		b.printf("- Scale: %g, whereas the targets are set for 1\n", b.scale)
	}
	return nil
}

func cpuName() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // Linux alone has it
	for line := range strings.Lines(string(info)) {
		if key, name, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return runtime.GOARCH
}

func version(module string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == module {
				return dep.Version
			}
		}
	}
	return "(version unknown)"
}
