package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sealpost/sealpost/delivery"
	"github.com/sealpost/sealpost/signer"
)

// schemeFlag is a scheme, given by name.
type schemeFlag struct{ signer.Scheme }

func (f *schemeFlag) UnmarshalText(name []byte) error {
	var ok bool
	if f.Scheme, ok = signer.Lookup(string(name)); !ok {
		return fmt.Errorf("unknown scheme %q; the schemes are %s", name, strings.Join(schemeNames(), ", "))
	}
	return nil
}

func schemeNames() []string {
	var names []string
	for _, s := range signer.Schemes() {
		names = append(names, s.Name())
	}
	slices.Sort(names)
	return names
}

// needURL refuses to go on without the URL if the scheme signs it.
func (f schemeFlag) needURL(url string) error {
	if f.Scheme == signer.Twilio && url == "" {
		return errors.New("twilio signs the URL; give the full address with --url")
	}
	return nil
}

// profileFlag is a profile, given by name.
type profileFlag struct{ delivery.Profile }

func (f *profileFlag) UnmarshalText(name []byte) error {
	var ok bool
	if f.Profile, ok = profiles()[strings.ToLower(strings.TrimSpace(string(name)))]; !ok {
		return fmt.Errorf("unknown profile %q; the profiles are %s", name, strings.Join(profileNames(), ", "))
	}
	return nil
}

func profiles() map[string]delivery.Profile {
	return map[string]delivery.Profile{
		"inwista": delivery.Inwista(), "kennmarq": delivery.Kennmarq(), "standard": delivery.Standard(),
	}
}

func profileNames() []string { return slices.Sorted(maps.Keys(profiles())) }

// timeFlag is a time, given in Unix seconds.
type timeFlag struct{ at time.Time }

func (f *timeFlag) UnmarshalText(text []byte) error {
	seconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return fmt.Errorf(`%q is not whole Unix seconds, as "date +%%s" prints them`, text)
	}
	f.at = time.Unix(seconds, 0)
	return nil
}

// get returns the time, or now if the flag was not given. One in milliseconds
// is taken as it is, since it may be there to reproduce a sender's fault.
func (f timeFlag) get(out *output, flag string) time.Time {
	const year10000 = 253402300800
	switch {
	case f.at.IsZero():
		return time.Now()
	case f.at.Unix() >= year10000:
		out.note("%s %d is past the year 9999; it takes seconds, not milliseconds", flag, f.at.Unix())
	}
	return f.at
}
