package secret

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	flagPattern = regexp.MustCompile(`^--?[A-Za-z][\w.-]*$`)
	// assignment is a whole argument of the form NAME=VALUE or --name=value.
	assignment = regexp.MustCompile(`(?s)^(-{0,2}[A-Za-z_][\w.-]*)=(.*)$`)
	// valuePrefix is what comes before a value within a text: NAME=, "name": or --name and a space.
	valuePrefix = regexp.MustCompile(`(-{0,2}[A-Za-z_][\w.-]*)\\?["']?(?:=|:[ \t]*)|(--?[A-Za-z][\w.-]*)[ \t]+`)
	// valuePattern matches the value that a text begins with: in double quotes, in single quotes or bare.
	valuePattern = regexp.MustCompile(`^(?:(?i:bearer|basic|token) +)?(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|([^\s;&|"']+))`)
	bearer       = regexp.MustCompile(`\b(?:Bearer|Basic) +([\w.~+/=-]{8,})`)
	userinfo     = regexp.MustCompile(`://([^\s/?#"']+)@`)
	// reference is a value that only says where the real one comes from.
	reference = regexp.MustCompile(`^(\$\(\w+\)|\$\{\w+\}|\$[A-Z_][A-Z0-9_]*|\$\([a-z]+( .*)?)$`)
)

// isHarmless reports whether a value is no secret whatever its name: a boolean, a reference, or the path of a file.
// Masking such a value would spoil messages and rerun commands, and hide nothing.
func isHarmless(value string) bool {
	trivial := []string{"", placeholder, "true", "false", "yes", "no", "on", "off", "0", "1", "none", "null"}
	if slices.Contains(trivial, strings.ToLower(value)) || reference.MatchString(value) {
		return true
	}
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil
}

// addWithPrefix registers a value. A value that is too short to be masked by itself is masked where it follows prefix.
func addWithPrefix(prefix, value string) {
	if isHarmless(value) {
		return
	}
	Add(value)
	if len(value) < minWord {
		registry.add(Pattern{prefix + value, prefix + placeholder, len(value)})
	}
}

// AddVariable registers the value of a variable that is named like a secret, and any secret within the value.
func AddVariable(name, value string) {
	if isSecretName(name) {
		addWithPrefix(name+"=", value)
	}
	AddFromText(value)
}

// AddValue is Add for a value that may also be a boolean or the path of a file, in which case it is not registered.
func AddValue(value string) {
	if !isHarmless(value) {
		Add(value)
	}
}

// AddInherited registers a value that a user's file has taken from rollcall's own environment, whatever its name.
func AddInherited(name, value string) {
	if !slices.Contains([]string{"HOME", "PATH", "PWD", "TMPDIR", "USER"}, name) && value != "rollcall" {
		AddValue(value)
	}
	AddVariable(name, value)
}

// scanned has the variables that AddEnvironment has seen.
var scanned sync.Map

// AddEnvironment registers the secrets among rollcall's own environment variables, which every child inherits.
func AddEnvironment() {
	for _, pair := range os.Environ() {
		if _, seen := scanned.Load(pair); !seen {
			name, value, _ := strings.Cut(pair, "=")
			AddVariable(name, value)
			scanned.Store(pair, true)
		}
	}
}

// AddArgs registers the secrets of a command line.
func AddArgs(args []string) {
	for i, arg := range args {
		if followsSecretFlag(args, i) {
			addWithPrefix(args[i-1]+" ", arg)
		}
		if parts := assignment.FindStringSubmatch(arg); parts != nil && isSecretName(parts[1]) {
			addWithPrefix(parts[1]+"=", parts[2])
		}
		AddFromText(arg)
	}
}

func followsSecretFlag(args []string, i int) bool {
	return i > 0 && flagPattern.MatchString(args[i-1]) && isSecretName(args[i-1]) && !strings.HasPrefix(args[i], "-")
}

// leadingValue returns the offsets of the value that text begins with, without its quotes. They are equal if there is no value.
func leadingValue(text string) (from, to int, bare bool) {
	match := valuePattern.FindStringSubmatchIndex(text)
	if match == nil {
		return 0, 0, false
	}
	return max(match[2], match[4], match[6]), max(match[3], match[5], match[7]), match[6] >= 0
}

// AddFromText registers the secrets that a text contains, such as a shell script, a URL or a header.
func AddFromText(text string) {
	for _, match := range valuePrefix.FindAllStringSubmatchIndex(text, -1) {
		start, end := match[0], match[1]
		name, rest := text[start:max(match[3], match[5])], text[end:]
		hostOrImage := start > 0 && strings.ContainsRune("/@", rune(text[start-1]))
		flagWithoutValue := match[5] >= 0 && strings.HasPrefix(rest, "-")
		if hostOrImage || flagWithoutValue || !isSecretName(name) {
			continue
		}
		from, to, bare := leadingValue(rest)
		addWithPrefix(text[start:end+from], rest[from:to])
		if first, _, isList := strings.Cut(rest[from:to], ","); isList && bare {
			addWithPrefix(text[start:end+from], first)
		}
	}
	for _, parts := range bearer.FindAllStringSubmatch(text, -1) {
		Add(parts[1])
	}
	for _, parts := range userinfo.FindAllStringSubmatch(text, -1) {
		addUserinfo(parts[1])
	}
}

func addUserinfo(text string) {
	user, password, hasPassword := strings.Cut(text, ":")
	if len(user) >= minUnique || !hasPassword && len(user) >= minSubstring { // A token may stand in for the user.
		addWithPrefix("://", user)
	}
	addWithPrefix(user+":", password)
	if decoded, err := url.PathUnescape(password); err == nil {
		addWithPrefix(user+":", decoded)
	}
}

var (
	wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// afterAcronym finds the word that follows an acronym, as in APIToken.
	afterAcronym = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2})`)
	// secretSuffixes count at the end of a word, as in PGPASSWORD. secretWords count only as whole words.
	secretSuffixes = strings.Fields("token secret password passwd passphrase passcode credential apikey accesskey secretkey privatekey authkey")
	secretWords    = strings.Fields("key pass pwd pw pin pat auth authorization bearer cred cookie dsn jwt licence license")
	// publicKeyKinds are the words that make the "key" after them no secret.
	publicKeyKinds = strings.Fields("label annotation taint toleration topology selector sort cache public")
	// settingSuffixes end a name that says where a secret is or how it is used, such as --token-file.
	settingSuffixes = strings.Fields("file path dir directory folder kubeconfig sock socket port name namespace mode type ttl timeout period sync")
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
