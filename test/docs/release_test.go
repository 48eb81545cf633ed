package docs

import (
	"fmt"
	"path/filepath"
	"runtime"
	"testing"

	"ledger/test/testkit"
)

func TestTheReleaseFilesHaveTheirVersionAndChecksums(t *testing.T) {
	needPrograms(t)
	dist := t.TempDir()
	script := fmt.Sprintf(`make dist VERSION=1.2.3 PLATFORMS=%s/%s DISTFLAGS= DIST=%s; cd %[3]s; sha256sum --check SHA256SUMS; tar -xf *.tar.gz; */ledger version`,
		runtime.GOOS, runtime.GOARCH, dist)
	testkit.Run(t, newTerminal(t, root).command(script)).Expect(t, 0, ".tar.gz: OK", "ledger 1.2.3, schema")
}

func TestTheHostedWorkflow(t *testing.T) {
	needPrograms(t)
	testkit.Run(t, newTerminal(t, root).command("actionlint .github/workflows/*.yml")).Expect(t, 0)
}

// The clients are generated from a service whose rules have a type of their own.
func TestGeneratedClientsPostAndRead(t *testing.T) {
	for language, script := range map[string]string{
		"TypeScript": `npm install --no-audit --no-fund; npx openapi-typescript openapi.yaml --output ledger.ts; npx tsc; node client.ts`,
		"Python": `python3 -m venv venv; . venv/bin/activate; pip install --quiet --requirement requirements.txt
			openapi-python-client generate --path openapi.yaml --meta none --output-path ledger_client; python client.py`,
	} {
		t.Run(language, func(t *testing.T) {
			needPrograms(t)
			examples, err := filepath.Abs(root + "/docs/examples")
			testkit.Check(t, err)
			r := newTerminal(t, t.TempDir())
			r.start("ledger dev --rules " + examples + "/shop.yaml")
			testkit.Run(t, r.command(`cp `+examples+`/clients/* .; curl --fail --silent --output openapi.yaml $LEDGER_URL/openapi.yaml; `+script)).
				Expect(t, 0, "applied liabilities:merchants:cafe 450 USD")
			testkit.Run(t, r.command(`grep -r -i -l 'wallet.\?topped.\?up.\?event' ledger*`)).Expect(t, 0)
		})
	}
}
