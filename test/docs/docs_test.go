// Package docs does what the README and the tutorial say, and what a user of a release does. `make test-docs` runs it.
package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"ledger/internal/service/local"
	"ledger/test/testkit"
)

const root = "../.."

func TestMain(m *testing.M) { testkit.Main(m) }

func needPrograms(t *testing.T) {
	if os.Getenv("LEDGER_TEST_DOCS") == "" {
		t.Skip("needs make, curl, Node.js and more: see `make test-docs`")
	}
	t.Parallel()
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(root, path))
	testkit.Check(t, err)
	return string(text)
}

// terminal is where a reader types. It differs from theirs only in its ports and in where the data is kept.
type terminal struct {
	t       *testing.T
	dir     string
	env     []string
	service *testkit.Instance
}

func newTerminal(t *testing.T, dir string) *terminal {
	kafka, binary := fmt.Sprint("127.0.0.1:", local.FreePort()), testkit.Command(t)
	return &terminal{t: t, dir: dir, env: append(binary.Env, "LEDGER_DIR="+t.TempDir(), "LEDGER_KAFKA_ADDR="+kafka, "LEDGER_KAFKA_BROKERS="+kafka,
		"GOBIN="+t.TempDir(), "PATH="+filepath.Dir(binary.Path)+":"+os.Getenv("PATH"))}
}

func (r *terminal) command(script string) *exec.Cmd {
	command := exec.Command("bash", "-eo", "pipefail", "-c", script)
	command.Dir, command.Env = r.dir, append([]string{}, r.env...)
	return command
}

// start leaves a command running, in place of the last one.
func (r *terminal) start(line string) {
	if r.service != nil {
		r.service.End(syscall.SIGTERM)
	}
	r.service = testkit.Start(r.t, r.command("exec "+line)).Ready()
	r.t.Cleanup(func() { r.service.End(syscall.SIGTERM) })
	r.service.CaughtUp()
	r.env = append(r.env, "LEDGER_URL="+r.service.URL, "LEDGER_DATABASE_URL="+r.databaseURL())
}

func (r *terminal) databaseURL() string {
	return regexp.MustCompile(`postgres://\S+`).FindString(r.service.Said())
}

var (
	// A block of commands, or one in a sentence.
	commands = regexp.MustCompile("(?s)```sh\n(.*?)```|```.*?```|`((?:bin/ledger|ledger|make|go) [^`]+)`")
	// A command goes on after a pipe, and through a here document.
	oneCommand   = regexp.MustCompile(`(?s)[^\n]*<<'END'.*?\nEND|(?:[^\n]*\|\n)*[^\n]+`)
	keepsRunning = regexp.MustCompile(`^(make run|(bin/)?ledger dev)`)
)

// follow runs each command of a page in turn, and gives all that they printed.
func (r *terminal) follow(page string) (output testkit.Output) {
	for _, found := range commands.FindAllStringSubmatch(page, -1) {
		for _, line := range oneCommand.FindAllString(found[1]+found[2], -1) {
			switch {
			case strings.HasPrefix(line, "make test"): // which is running this
				if !strings.Contains(read(r.t, ".ci/run"), "make test ") {
					r.t.Error(".ci/run does not run the README's test command")
				}
			case keepsRunning.MatchString(line):
				r.start(line)
			case strings.HasPrefix(line, "ledger serve"):
				testkit.Start(r.t, r.command("exec "+line)).Ready().Stop()
			default:
				url := "'" + r.databaseURL() + "'"
				line = strings.NewReplacer("http://127.0.0.1:8080", r.service.URL, "postgres://…", url, " URL ", " "+url+" ").Replace(line)
				output.Stdout += testkit.Run(r.t, r.command(line)).Expect(r.t, 0).Stdout
				r.service.CaughtUp()
			}
		}
	}
	return output
}

func TestTheReadme(t *testing.T) {
	needPrograms(t)
	newTerminal(t, root).follow(read(t, "README.md")).Expect(t, 0, `"account":"assets:receivable"`, "payment.refunded", "invalid",
		"liabilities:merchants:cafe USD 0.00 4.50 4.50", "liabilities:merchants:shop")
}

func TestTheTutorial(t *testing.T) {
	needPrograms(t)
	page, r := read(t, "docs/rules.md"), newTerminal(t, t.TempDir())
	rulebooks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	testkit.Check(t, os.WriteFile(filepath.Join(r.dir, "rules.yaml"), []byte(rulebooks[0][1]), 0o600))
	r.start("ledger dev")
	promised := regexp.MustCompile("(?s)```\n(WAS .*?)```").FindStringSubmatch(page)[1]
	r.follow(page).Expect(t, 0, strings.Join(strings.Fields(promised), " "), "Tipped 3.00", "The books are sound")
	for _, recipe := range rulebooks[1:] {
		testkit.Run(t, testkit.Command(t, "rules", "test", testkit.File(t, recipe[1]))).Expect(t, 0)
	}
}
