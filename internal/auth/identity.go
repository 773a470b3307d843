// Package auth says who is calling and what they may do. It holds no state of its
// own: an identity is written in a certificate, or in a token that one has signed.
package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Role includes all those below it.
type Role int

// The roles, in rising order. The zero Role may do nothing.
const (
	ReadOnly Role = iota + 1 // sees holders, leaders and data
	Client                   // locks, leads, writes and joins groups
	Admin                    // evicts, and runs the cluster
	Server                   // a member of the cluster, which speaks for its callers
)

var roleNames = []string{"none", "read-only", "client", "admin", "server"}

func (r Role) String() string { return roleNames[r] }

// ParseRole reads a role that a user may be given.
func ParseRole(text string) (Role, error) {
	if role := Role(slices.Index(roleNames, text)); role >= ReadOnly && role <= Admin {
		return role, nil
	}
	return 0, fmt.Errorf("no role is called %q: choose read-only, client or admin", text)
}

// An Identity is who makes a request.
type Identity struct {
	// Name owns the leases and transactions that it opens.
	Name string
	Role Role
	// Prefixes, if there are any, are how all the names that it uses must start.
	Prefixes []string
	// Signer is the Name in the certificate behind a token.
	Signer string
	// Expires is when a token ends, and with it any stream that it has opened.
	Expires time.Time `json:",omitzero"`
}

// Local is every caller of a server that has no TLS, and so listens only on loopback.
var Local = Identity{Role: Server}

// ServerName is the common name of every server's certificate. etcd's peer port can
// tell certificates apart by no other part of their subject.
const ServerName = "takt-server"

// The organisational units that give a certificate its rights.
const (
	roleUnit   = "takt-"
	prefixUnit = "takt-prefix:"
)

func (id Identity) subject() pkix.Name {
	name := pkix.Name{CommonName: id.Name}
	if id.Role != Server {
		name.OrganizationalUnit = []string{roleUnit + id.Role.String()}
	}
	for _, prefix := range id.Prefixes {
		name.OrganizationalUnit = append(name.OrganizationalUnit, prefixUnit+prefix)
	}
	return name
}

// identityOf reads a certificate that has been verified. One with no role has no
// rights, since its authority may issue others that have nothing to do with takt.
func identityOf(cert *x509.Certificate) (Identity, error) {
	id := Identity{Name: cert.Subject.CommonName}
	if id.Name == ServerName {
		id.Role = Server
		return id, nil
	}
	for _, unit := range cert.Subject.OrganizationalUnit {
		if prefix, ok := strings.CutPrefix(unit, prefixUnit); ok {
			id.Prefixes = append(id.Prefixes, prefix)
		} else if text, ok := strings.CutPrefix(unit, roleUnit); ok {
			role, err := ParseRole(text) // a misspelt prefix must not leave it unlimited
			if err != nil || id.Role != 0 {
				return Identity{}, fmt.Errorf("the certificate of %q has OU=%q, which is neither its one role nor %sPREFIX", id.Name, unit, prefixUnit)
			}
			id.Role = role
		}
	}
	if id.Role == 0 {
		return Identity{}, fmt.Errorf("the certificate of %q has no role: its subject needs OU=takt-read-only, OU=takt-client or OU=takt-admin", id.Name)
	}
	return id, id.check()
}

func (id Identity) check() error {
	switch {
	case id.Name == "":
		return errors.New("an identity needs a name, which in a certificate is the common name (CN)")
	case (id.Name == ServerName) != (id.Role == Server):
		return fmt.Errorf("the name %s is kept for servers", ServerName)
	case slices.Contains(id.Prefixes, ""):
		return errors.New("a prefix is empty, and would limit nothing")
	}
	return nil
}

// Covers reports whether id may use a name, and so any that starts with it.
func (id Identity) Covers(name string) bool {
	return len(id.Prefixes) == 0 || slices.ContainsFunc(id.Prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// May explains why id may not act in a role on some names, or returns nil. The empty
// name stands for all names, as the empty prefix does.
func (id Identity) May(role Role, names ...string) error {
	if id.Role < role {
		return fmt.Errorf("this needs the role %v, and %q has the role %v", role, id.Name, id.Role)
	}
	for _, name := range names {
		if id.Covers(name) {
			continue
		}
		if name == "" {
			return fmt.Errorf("this concerns all names, and %q is limited to those that start with one of %q", id.Name, id.Prefixes)
		}
		return fmt.Errorf("%q may not use %q: it is limited to names that start with one of %q", id.Name, name, id.Prefixes)
	}
	return nil
}
