package secret

import (
	"regexp"
	"slices"
	"strings"
)

var (
	word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// afterAcronym finds where a word begins behind capitals, as in APIToken.
	afterAcronym = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	// secretEndings count at the end of a word, as in PGPASSWORD. secretWords count only as whole words.
	secretEndings = []string{"token", "secret", "password", "passwd", "passphrase", "passcode", "credential", "apikey", "accesskey", "secretkey", "privatekey", "authkey"}
	secretWords   = []string{"key", "pass", "pwd", "pw", "pin", "pat", "auth", "authorization", "bearer", "cred", "cookie", "dsn", "jwt", "licence", "license"}
	// publicKeys are the words that make the "key" after them no secret.
	publicKeys = []string{"label", "annotation", "taint", "toleration", "topology", "selector", "sort", "cache", "public"}
	// settings end a name that says where a secret is or how it is used, such as --token-file.
	settings = []string{"file", "path", "dir", "directory", "folder", "kubeconfig", "sock", "socket", "port", "name", "namespace", "mode", "type", "ttl", "timeout", "period", "sync"}
)

// Named reports whether the name of a variable or a flag says that its value is a secret.
func Named(name string) bool {
	words := word.FindAllString(afterAcronym.ReplaceAllString(name, "$1 $2"), -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	if len(words) == 0 || among(settings, words[len(words)-1]) {
		return false
	}
	for i, w := range words {
		if w == "key" && i > 0 && among(publicKeys, words[i-1]) {
			continue
		}
		endsIn := func(ending string) bool { return strings.HasSuffix(w, ending) || strings.HasSuffix(w, ending+"s") }
		if among(secretWords, w) || slices.ContainsFunc(secretEndings, endsIn) {
			return true
		}
	}
	return false
}

// among takes a plural for its singular.
func among(list []string, w string) bool {
	return slices.Contains(list, w) || slices.Contains(list, strings.TrimSuffix(w, "s"))
}
