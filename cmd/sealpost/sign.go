package main

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/signer"
)

type signCommand struct {
	Scheme schemeFlag `required:"" placeholder:"S" help:"One of ${schemes}."`
	Time   timeFlag   `placeholder:"UNIX" help:"The time to sign, in Unix seconds. The default is now."`
	ID     string     `placeholder:"ID" help:"The event id. A scheme that needs one gets a new one by default."`
	URL    string     `placeholder:"URL" help:"The address that the request goes to, which twilio signs."`
	secretSource
	File string `arg:"" optional:"" default:"-" help:"The body, byte for byte. The default is standard input."`
}

func (*signCommand) Help() string {
	return `Example:

	sealpost sign --scheme stripe event.json > headers.txt
	curl -H @headers.txt --json @event.json localhost:3000/webhooks`
}

func (c *signCommand) Run(out *output) error {
	if err := cmp.Or(c.Scheme.needURL(c.URL), oneStdin(c.File, c.SecretFile)); err != nil {
		return err
	}
	secret, err := c.secret(out)
	if err != nil {
		return err
	}
	s, err := signer.New(c.Scheme.Scheme, secret)
	if err != nil {
		return err
	}
	body, err := readBody(out, c.File)
	if err != nil {
		return err
	}
	if c.ID == "" && c.Scheme.SignsID() {
		c.ID = delivery.Standard().IDFormat.New()
	}
	h := http.Header{}
	if err := s.Sign(h, signer.Message{ID: c.ID, Time: c.Time.get(out, "--time"), URL: c.URL, Body: body}); err != nil {
		return err
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(h)) {
		lines = append(lines, name+": "+h.Get(name))
	}
	out.result(map[string]any{"headers": flatten(h)}, lines...)
	return nil
}
