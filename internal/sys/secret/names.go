package secret

import (
	"regexp"
	"slices"
	"strings"
)

var (
	wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// afterAcronym finds the word that follows an acronym, as in APIToken.
	afterAcronym = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	// secretSuffixes count at the end of a word, as in PGPASSWORD. secretWords count only as whole words.
	secretSuffixes = []string{"token", "secret", "password", "passwd", "passphrase", "passcode", "credential", "apikey", "accesskey", "secretkey", "privatekey", "authkey"}
	secretWords    = []string{"key", "pass", "pwd", "pw", "pin", "pat", "auth", "authorization", "bearer", "cred", "cookie", "dsn", "jwt", "licence", "license"}
	// publicKeyKinds are the words that make the "key" after them no secret.
	publicKeyKinds = []string{"label", "annotation", "taint", "toleration", "topology", "selector", "sort", "cache", "public"}
	// settingSuffixes end a name that says where a secret is or how it is used, such as --token-file.
	settingSuffixes = []string{"file", "path", "dir", "directory", "folder", "kubeconfig", "sock", "socket", "port", "name", "namespace", "mode", "type", "ttl", "timeout", "period", "sync"}
)

// isSecretName reports whether the name of a variable or a flag says that its value is a secret.
func isSecretName(name string) bool {
	words := wordPattern.FindAllString(afterAcronym.ReplaceAllString(name, "$1 $2"), -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	if len(words) == 0 || containsWord(settingSuffixes, words[len(words)-1]) {
		return false
	}
	for i, w := range words {
		if w == "key" && i > 0 && containsWord(publicKeyKinds, words[i-1]) {
			continue
		}
		endsIn := func(ending string) bool { return strings.HasSuffix(w, ending) || strings.HasSuffix(w, ending+"s") }
		if containsWord(secretWords, w) || slices.ContainsFunc(secretSuffixes, endsIn) {
			return true
		}
	}
	return false
}

// containsWord reports whether list has w, or the singular of w.
func containsWord(list []string, w string) bool {
	return slices.Contains(list, w) || slices.Contains(list, strings.TrimSuffix(w, "s"))
}
