package object

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/internal/location"
)

// An Address is what a URL says.
type Address struct {
	// Name is the URL as messages show it, and the path of its directory in the FS.
	Name string
	// Bucket has the scheme, the host, and the parameters that are the driver's.
	Bucket url.URL
	// Timeout is how long a request may make no progress.
	Timeout time.Duration

	lease    time.Duration
	partSize int64 // the least
}

// The defaults and the limits of what a URL says.
const (
	defaultTimeout = 30 * time.Second
	defaultLease   = 20 * time.Second
	minTime        = 100 * time.Millisecond
	maxTime        = time.Hour

	defaultPartSize = 8 << 20
	maxPartSize     = 1 << 30

	maxName = 512 // a key may have 1024 bytes, and the store needs up to 400 of its own
)

func parse(text string) (a Address, err error) {
	a.Name = location.Name(text)
	scheme, rest := location.Split(strings.TrimSpace(text))
	place, query, _ := strings.Cut(rest, "?")
	host, _, _ := strings.Cut(place, "/")
	parameters, malformed := url.ParseQuery(query)
	switch {
	case location.HasUser(text):
		return a, fault.Invalid("%s: the URL has a user or a password in it; give credentials as the driver takes them, such as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", a.Name)
	case host == "" && scheme != "file" && scheme != "mem":
		return a, fault.Invalid("%s names no bucket: write %s://BUCKET/PATH", a.Name, scheme)
	case host != "" && scheme == "file":
		return a, fault.Invalid("%s names a host: write file:///PATH", a.Name)
	case strings.Contains(rest, "#"), slices.Contains(strings.Split(place, "/"), ".."), !utf8.ValidString(place):
		return a, fault.Invalid("%s: the URL must be in UTF-8, with no # and no .. in it", a.Name)
	case len(a.Name) > maxName:
		return a, fault.Invalid("%.80s... has %d bytes; the limit is %d", a.Name, len(a.Name), maxName)
	case malformed != nil:
		return a, fault.Invalid("%s: the URL's parameters are not of the form ?NAME=VALUE&NAME=VALUE", a.Name)
	case parameters.Has("prefix"), parameters.Has("key"):
		return a, fault.Invalid("%s: write the directory as the URL's path, and not as a parameter", a.Name)
	}
	if a.Timeout, err = a.takeTime(parameters, "timeout", defaultTimeout); err != nil {
		return a, err
	}
	if a.lease, err = a.takeTime(parameters, "lease", defaultLease); err != nil {
		return a, err
	}
	a.partSize, err = strconv.ParseInt(take(parameters, "part_size", strconv.Itoa(defaultPartSize)), 10, 64)
	if err != nil || a.partSize < 1 || a.partSize > maxPartSize {
		return a, fault.Invalid("%s: part_size must be a number of bytes up to %d", a.Name, maxPartSize)
	}
	a.Bucket = url.URL{Scheme: scheme, Host: host, RawQuery: parameters.Encode()}
	return a, nil
}

// take removes a parameter that is not the driver's, and returns its value.
func take(parameters url.Values, name, otherwise string) string {
	defer parameters.Del(name)
	return cmp.Or(strings.TrimSpace(parameters.Get(name)), otherwise)
}

func (a Address) takeTime(parameters url.Values, name string, otherwise time.Duration) (time.Duration, error) {
	d, err := time.ParseDuration(take(parameters, name, otherwise.String()))
	if err != nil || d < minTime || d > maxTime {
		return 0, fault.Invalid("%s: %s must be a time such as %v, from %v to %v", a.Name, name, otherwise, minTime, maxTime)
	}
	return d, nil
}

// key returns the key of a path in the FS.
func (a Address) key(path string) string {
	_, rest := location.Split(path)
	return strings.Trim(strings.TrimPrefix(rest, a.Bucket.Host), "/")
}

// folder returns what the keys of a directory's files begin with.
func (a Address) folder(dir string) string { return strings.TrimPrefix(a.key(dir)+"/", "/") }

// Redact removes from a driver's message the values of the URL's parameters, which may be
// secrets. It leaves those that are known to be none.
func (a Address) Redact(message string) string {
	const hidden = "xxxxx"
	if a.Bucket.RawQuery != "" {
		message = strings.ReplaceAll(message, "?"+a.Bucket.RawQuery, "")
	}
	var secrets []string
	for name, values := range a.Bucket.Query() {
		for _, value := range values {
			secrets = append(secrets, secretsIn(name, value)...)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may hold another
	for _, secret := range secrets {
		const shortest = 4 // or else parts of the message's own words would go
		if len(secret) >= shortest {
			message = strings.NewReplacer(secret, hidden, url.QueryEscape(secret), hidden).Replace(message)
		}
	}
	return message
}

func secretsIn(name, value string) []string {
	if _, err := strconv.ParseBool(value); err == nil || name == "region" || name == "profile" {
		return nil
	}
	endpoint, err := url.Parse(value)
	if name != "endpoint" || err != nil || endpoint.Host == "" {
		return []string{value}
	}
	password, _ := endpoint.User.Password()
	return []string{endpoint.User.String(), password, endpoint.RawQuery}
}
