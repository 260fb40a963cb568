package location

import "testing"

func TestANameHasOneSpellingAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"s3://bucket/job7":                     "s3://bucket/job7",
		"\tS3://bucket//job7/\n":               "s3://bucket/job7",
		"s3:/bucket/job7":                      "s3://bucket/job7",
		"s3://bucket":                          "s3://bucket",
		"s3://bucket/job7?token=secret":        "s3://bucket/job7",
		"s3://bucket?endpoint=http://a:b@c":    "s3://bucket",
		"s3://key:se/c?r@et@bucket/job7?a=b":   "s3://bucket/job7",
		"s3://key@bucket/job7":                 "s3://bucket/job7",
		"s3://bucket/me@home/job7":             "s3://bucket/me@home/job7",
		"file:///data/job7?create_dir=true#id": "file:///data/job7",
		"./odd?name/":                          "./odd?name/",
	} {
		if got := Name(text); got != want {
			t.Errorf("%q is named %q, not %q", text, got, want)
		}
	}
}

func TestJoinKeepsTheSlashesOfAURL(t *testing.T) {
	for root, want := range map[string]string{"s3://bucket": "s3://bucket/a/b", "file:///x": "file:///x/a/b", "/x/": "/x/a/b", "x": "x/a/b"} {
		if got := Join(root, "a", "", "b"); got != want {
			t.Errorf("%q gives %q, not %q", root, got, want)
		}
	}
}
