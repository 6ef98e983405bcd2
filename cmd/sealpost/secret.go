package main

import "github.com/sealpost/sealpost/signer"

type secretCommand struct{}

func (secretCommand) Help() string {
	return `The secret suits every scheme.

Example:

	export SEALPOST_SECRET=$(sealpost secret)`
}

func (secretCommand) Run(out *output) error {
	secret := signer.NewSecret()
	out.result(map[string]string{"secret": secret}, secret)
	return nil
}
