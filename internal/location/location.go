// Package location reads the text that names a directory of checkpoints, which is a
// path or a URL.
package location

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

// urlStart allows for the single slash that cleaning a path leaves of a URL's two.
var urlStart = regexp.MustCompile(`^\s*([A-Za-z][A-Za-z0-9+.-]*)://?`)

// IsURL reports whether text is meant as a URL.
func IsURL(text string) bool { return urlStart.MatchString(text) }

// Split returns a URL's scheme in lower case, and what follows its slashes. Of a path it
// returns no scheme, and the path.
func Split(text string) (scheme, rest string) {
	found := urlStart.FindStringSubmatch(text)
	if found == nil {
		return "", text
	}
	return strings.ToLower(found[1]), text[len(found[0]):]
}

// Name returns what a message may show of text. That is a path as it is, and a URL in one
// spelling, without the user and the parameters, which may hold secrets.
func Name(text string) string {
	scheme, rest := Split(text)
	if scheme == "" {
		return text
	}
	if HasUser(text) {
		rest = rest[strings.LastIndex(rest, "@")+1:]
	}
	if at := strings.IndexAny(rest, "?#"); at >= 0 {
		rest = rest[:at]
	}
	return Join(scheme + "://" + strings.TrimSpace(rest))
}

// HasUser reports whether a URL begins with a user's name, or a name and a password. The
// password may have any character in it, as a secret key that was pasted does.
func HasUser(text string) bool {
	scheme, rest := Split(text)
	at := strings.IndexAny(rest, ":@/?")
	return scheme != "" && at >= 0 && (rest[at] == ':' || rest[at] == '@') && strings.Contains(rest, "@")
}

// Join is filepath.Join for a path, or for the Name of a URL.
func Join(root string, elements ...string) string {
	scheme, rest := Split(root)
	if scheme == "" {
		return filepath.Join(append([]string{root}, elements...)...)
	}
	return scheme + "://" + path.Join(append([]string{rest}, elements...)...)
}
