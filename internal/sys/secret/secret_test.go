package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func resetRegistry() { registry = &patternSet{byStart: map[string][]Pattern{}} }

func TestNames(t *testing.T) {
	g := NewWithT(t)
	for _, name := range strings.Fields(`--token -api-key --apiKey CI_TOKEN PGPASSWORD DB_PASS --client-secret AWS_SECRET_ACCESS_KEY
		--basic-auth Authorization SENTRY_DSN --licence GITHUB_PAT --credentials auth.token OAUTH2_TOKEN_V2`) {
		g.Expect(isSecretName(name)).To(BeTrue(), name)
	}
	for _, name := range strings.Fields(`--token-file --tls-private-key-file PASSWORD_STORE_DIR SSH_AUTH_SOCK --secret-name --kubeconfig
		--authorization-always-allow-paths --topology-key --bypass GIT_AUTHOR_EMAIL --tokenizer PATH --keyboard --`) {
		g.Expect(isSecretName(name)).To(BeFalse(), name)
	}
}

func TestTheSecretsOfACommandLine(t *testing.T) {
	for _, args := range [][]string{
		{"--token=hunter22"},
		{"-password", "hunter22"},
		{"env", "A_PASSWORD=hunter22", "manager"},
		{"sh", "-c", "exec manager --v 2 --token hunter22 --qps=5"},
		{"sh", "-c", "export API_KEY='hunter22'; manager"},
		{"sh", "-c", `TOKEN=hunter22&&manager`},
		{"sh", "-c", `manager --debug --secret "hunter22"`},
		{"--database=postgres://user:hunter22@db/name"},
		{"--hook=https://example.com/x?a=b&access_token=hunter22&c=d"},
		{"--header", "Authorization: Bearer hunter22"},
		{"--set=a=b,password=hunter22,c=d"},
		{`--config={"apiKey": "hunter22"}`},
	} {
		resetRegistry()
		AddArgs(args)
		NewWithT(t).Expect(Mask("it is hunter22, Bearer manager")).To(Equal("it is ***, Bearer manager"), "%q", args)
	}
}

func TestHarmlessValuesAreNotMasked(t *testing.T) {
	resetRegistry()
	dir := t.TempDir()
	args := []string{"--use-token=true", "--token", "--verbose", "--token-file=tokens.csv", "--token=$(CI_TOKEN)", "--key=" + dir, "http://auth:8080", "--qps=5000"}
	AddArgs(args)
	AddInherited("WORKSPACE", dir)
	NewWithT(t).Expect(Masked(args)).To(Equal(args))
}

func TestAShortSecretIsMaskedOnlyAfterItsNameOrAsAWord(t *testing.T) {
	g := NewWithT(t)
	resetRegistry()
	args := []string{"--token=ab", "--password", "xyz", "--key=pass", "ab", "xyz"}
	AddArgs(args)
	g.Expect(Masked(args)).To(Equal([]string{"--token=***", "--password", "***", "--key=***", "ab", "xyz"}))
	g.Expect(Mask(`passed --password xyz bypass pass\npass`)).To(Equal(`passed --password *** bypass ***\n***`))
}

func TestSecretsThatOverlap(t *testing.T) {
	resetRegistry()
	Add("first-middle")
	Add("middle-second")
	NewWithT(t).Expect(Mask("a first-middle-second b")).To(Equal("a *** b"))
}

func TestEveryEncodingIsMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		resetRegistry()
		value := "S" + rapid.StringMatching(`[a-z <>&"'\\/+%é]{10,30}`).Draw(t, "value") + "E"
		Add(value)
		encoded, _ := json.Marshal(value)
		for _, text := range []string{value, string(encoded), fmt.Sprintf("%q", value), url.QueryEscape(value), url.PathEscape(value)} {
			if masked := Mask(text); strings.Trim(masked, `"`) != placeholder {
				t.Fatalf("%s became %s", text, masked)
			}
		}
		user := rapid.StringMatching(`[a-z]{0,5}:`).Draw(t, "user")
		header := base64.StdEncoding.EncodeToString([]byte(user + value))
		if masked := Mask(header); len(masked) > len(user)*4/3+10 {
			t.Fatalf("%s became %s", header, masked)
		}
	})
}

func TestAWriterMasksHoweverTheOutputIsSplit(t *testing.T) {
	resetRegistry()
	Add("hunter22")
	Add("-----BEGIN KEY-----\nMIIEvQIBADANBg\n-----END KEY-----")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"hunter22", "hunt", "MIIEvQIBADANBg", "\n", " ", "x"})).Draw(t, "pieces"), "")
		var out strings.Builder
		w := NewWriter(&out)
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "size")
			fmt.Fprint(w, rest[:n])
			rest = rest[n:]
		}
		if want := strings.NewReplacer("hunter22", placeholder, "MIIEvQIBADANBg", placeholder).Replace(text); w.Flush() != nil || out.String() != want {
			t.Fatalf("%q became %q", text, out.String())
		}
	})
}

func TestAnEndlessLineIsPassedOnMasked(t *testing.T) {
	g := NewWithT(t)
	resetRegistry()
	Add("hunter22")
	for shift := range len("hunter22") {
		var out strings.Builder
		w := NewWriter(&out)
		text := strings.Repeat("hunter22", maxBuffered/4)
		fmt.Fprint(w, text[:maxBuffered+1+shift])
		g.Expect(out.Len()).To(BeNumerically(">", 0))
		fmt.Fprint(w, text[maxBuffered+1+shift:])
		g.Expect(w.Flush()).To(Succeed())
		g.Expect(strings.Trim(out.String(), "*")).To(BeEmpty())
	}
}

func TestUnregisteredSecretsAreMaskedInOutput(t *testing.T) {
	resetRegistry()
	for text, want := range map[string]string{
		"+ API_TOKEN=abc manager --token='a b' --password s3cr3t --v=2\n": "+ API_TOKEN=*** manager --token='***' --password *** --v=2\n",
		"Authorization: Bearer eyJhbGciOi.x-y":                            "Authorization: Bearer ***",
		"dial https://me:word@example.com/x":                              "dial https://me:***@example.com/x",
		`"Syncing" key="default/agent" --token is required USE_AUTH=true`: `"Syncing" key="default/agent" --token is required USE_AUTH=true`,
	} {
		NewWithT(t).Expect(MaskOutput(text)).To(Equal(want))
	}
}

func TestMaskedKeepsIdentifiersAndTheOriginal(t *testing.T) {
	type outcome string
	type document struct {
		ID, Message, Dir string
		Outcome          outcome
		Labels           map[string]string
		Raw              []byte
		Next             *document
	}
	of := func(short, long string) *document {
		return &document{
			ID: "area/pass", Message: "a " + short, Dir: "0123456789abcdef", Outcome: "pass", Labels: map[string]string{"pass": short, long: ""},
			Raw: []byte(`{"kind":"pass","n":12345678901234567890,"value":"` + short + `"}`), Next: &document{ID: long},
		}
	}
	g := NewWithT(t)
	resetRegistry()
	Add("pass")
	Add("0123456789abcdef")
	original := of("pass", "0123456789abcdef")
	g.Expect(Masked(original)).To(Equal(of(placeholder, placeholder)))
	g.Expect(original).To(Equal(of("pass", "0123456789abcdef")))
}

func BenchmarkMaskOutput(b *testing.B) {
	resetRegistry()
	for i := range 100 {
		Add(fmt.Sprint(i, "-QW2ZK5TJX7BN4LMRD6"))
	}
	text := strings.Repeat(`I1229 13:22:56.123456 1 daemon_controller.go:1034] "Nodes needing daemon pods" daemonset="default/agent" key="default/agent" count=3`+"\n", 500)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		MaskOutput(text)
	}
}

func TestANameMayBeginWithAnAcronym(t *testing.T) {
	for name, want := range map[string]bool{"APIToken": true, "DBPassword": true, "githubAPIKey": true, "AWSSecretFile": false, "HTTPPort": false} {
		if isSecretName(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
