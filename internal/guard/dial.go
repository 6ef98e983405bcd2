package guard

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

// headStart is how long an address is tried alone before the next joins it, as
// RFC 8305 recommends.
const headStart = 250 * time.Millisecond

// errResolved does not say which address, or tenants could map the host's
// network by name.
const errResolved = refusal("the URL's host resolves to a private or reserved address; use a public address")

type dialer struct {
	rules   Rules
	timeout time.Duration
	resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	dial    func(ctx context.Context, network, addr string) (net.Conn, error)
}

func newDialer(c Config) dialer {
	d := dialer{rules: c.Rules, timeout: cmp.Or(c.Timeout, 30*time.Second), resolve: c.Resolve, dial: c.Dial}
	d.rules.Ports = slices.Clone(d.rules.Ports)
	d.rules.Allowed = slices.Clone(d.rules.Allowed)
	if d.resolve == nil {
		d.resolve = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if d.dial == nil {
		d.dial = new(net.Dialer).DialContext
	}
	return d
}

// dialTarget connects to one of the permitted addresses of a host. It dials
// the address that it judged, never the name.
func (d *dialer) dialTarget(ctx context.Context, network, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	addrs, err := d.lookup(ctx, host)
	if err != nil {
		return nil, err
	}
	var targets []string
	for _, addr := range addrs {
		if d.rules.permits(addr) {
			targets = append(targets, net.JoinHostPort(addr.Unmap().String(), port))
		}
	}
	if len(targets) == 0 {
		return nil, errResolved
	}
	return d.race(ctx, network, targets)
}

func (d *dialer) dialProxy(ctx context.Context, network, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	return d.dial(ctx, network, hostPort)
}

// checkProxied judges a host that a proxy will connect to. The proxy picks the
// address, so every one of them must be permitted.
func (d *dialer) checkProxied(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	addrs, err := d.lookup(ctx, host)
	if err != nil {
		return err
	}
	for _, addr := range addrs {
		if !d.rules.permits(addr) {
			return errResolved
		}
	}
	return nil
}

// lookup returns at least one address, or an error.
func (d *dialer) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if err := d.rules.checkHost(host); err != nil {
		return nil, err
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	addrs, err := d.resolve(ctx, host)
	if err == nil && len(addrs) == 0 {
		err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return addrs, err
}

// race returns the first connection that any target accepts, or else the first
// error. It starts each target when an earlier one fails or has had its head
// start, and returns only when every dial has.
func (d *dialer) race(ctx context.Context, network string, targets []string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		conn net.Conn
		err  error
	}
	var (
		results  = make(chan result)
		running  int
		winner   net.Conn
		firstErr error
	)
	for {
		var next <-chan time.Time
		if len(targets) > 0 && ctx.Err() == nil {
			target := targets[0]
			targets = targets[1:]
			running++
			go func() {
				conn, err := d.dial(ctx, network, target)
				results <- result{conn, err}
			}()
			next = time.After(headStart)
		}
		if running == 0 {
			break
		}
		select {
		case <-next:
		case r := <-results:
			running--
			switch {
			case r.err != nil:
				firstErr = cmp.Or(firstErr, r.err)
			case winner == nil:
				winner = r.conn
				cancel()
			default:
				_ = r.conn.Close()
			}
		}
	}
	if winner == nil {
		return nil, cmp.Or(firstErr, ctx.Err())
	}
	return winner, nil
}
