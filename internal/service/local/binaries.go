// Package local runs a Postgres and a broker of the ledger's own, for `ledger dev` and the tests.
package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	embedded "github.com/fergusstrange/embedded-postgres"
	"github.com/rs/zerolog"
)

const (
	oldestPostgres     = 15
	downloadedPostgres = embedded.V18
)

// Where packages put Postgres's server programs, which they keep off PATH.
var installGlobs = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql@*/bin", "/usr/local/opt/postgresql@*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

// findPostgres returns the folder of the newest Postgres on this machine, or of one major version if that is not 0.
// LEDGER_POSTGRES_BIN names a folder outright. With none installed, one is downloaded.
func findPostgres(ctx context.Context, major int) (string, error) {
	if named := os.Getenv("LEDGER_POSTGRES_BIN"); named != "" {
		return named, nil
	}
	var folders []string
	if program, err := exec.LookPath("initdb"); err == nil {
		program, _ = filepath.EvalSymlinks(program) // the other programs are where the link leads
		folders = append(folders, filepath.Dir(program))
	}
	for _, glob := range installGlobs {
		matches, _ := filepath.Glob(glob)
		folders = append(folders, matches...)
	}
	best, newest := "", oldestPostgres-1
	for _, folder := range folders {
		if version := majorVersion(ctx, folder); version > newest && version == cmp.Or(major, version) {
			best, newest = folder, version
		}
	}
	if best != "" {
		return best, nil
	}

	folder, err := download(ctx)
	if err != nil {
		return "", fmt.Errorf("no PostgreSQL %d or later is installed, and downloading one failed: %w", oldestPostgres, err)
	}
	if major != 0 && majorVersion(ctx, folder) != major {
		return "", fmt.Errorf("this data was written by PostgreSQL %d, which is no longer installed: install it, or choose another --dir", major)
	}
	return folder, nil
}

var firstNumber = regexp.MustCompile(`\d+`)

// majorVersion is 0 for a folder without a working server.
func majorVersion(ctx context.Context, folder string) int {
	said, _ := exec.CommandContext(ctx, filepath.Join(folder, "postgres"), "--version").Output()
	major, _ := strconv.Atoi(string(firstNumber.Find(said)))
	return major
}

func download(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if os.Geteuid() == 0 {
		cache, err = "/var/cache", nil // the server runs as another user, who cannot look into root's home
	}
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "ledger", "postgres-"+string(downloadedPostgres))
	bin := filepath.Join(home, "bin")
	if majorVersion(ctx, bin) > 0 {
		return bin, nil
	}

	zerolog.Ctx(ctx).Info().Str("into", home).Msg("no Postgres is installed: downloading one")
	if err := os.MkdirAll(filepath.Dir(home), 0o755); err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(home), "download-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	// The library downloads only as part of starting a server, which it cannot do as root. An invalid locale makes it
	// stop after it has unpacked the programs.
	unpacked := filepath.Join(scratch, "postgres")
	stopped := embedded.NewDatabase(embedded.DefaultConfig().Version(downloadedPostgres).Port(0).Locale("none").Logger(io.Discard).
		CachePath(scratch).RuntimePath(filepath.Join(scratch, "run")).BinariesPath(unpacked)).Start()
	if majorVersion(ctx, filepath.Join(unpacked, "bin")) == 0 {
		return "", stopped
	}
	// If another process finished first, use its copy.
	if err := os.Rename(unpacked, home); err != nil && majorVersion(ctx, bin) == 0 {
		return "", err
	}
	return bin, nil
}
