package auth

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// A token is a JWT signed with a certificate's key, and carries that certificate. So
// making one needs neither the authority's key nor a server, and any server can check it.
type claims struct {
	jwt.RegisteredClaims
	Role     string   `json:"role"`
	Prefixes []string `json:"prefixes,omitempty"`
	Chain    [][]byte `json:"chain"`
}

const audience = "takt"

// mayVouchFor keeps a token within the rights of its signer.
func (id Identity) mayVouchFor(holder Identity) error {
	if err := holder.check(); err != nil {
		return err
	}
	if holder.Name != id.Name && id.May(Admin, "") != nil { // a name owns leases, whatever their prefix
		return fmt.Errorf("%q can make tokens only in its own name; another name needs an admin with no prefixes", id.Name)
	}
	if len(holder.Prefixes) == 0 {
		return id.May(holder.Role, "")
	}
	return id.May(holder.Role, holder.Prefixes...)
}

// Token makes a bearer token for holder. It also ends with the folder's certificate.
func (f *Folder) Token(holder Identity, expires time.Time) (string, error) {
	c := f.current()
	if err := c.identity.mayVouchFor(holder); err != nil {
		return "", err
	}
	return sign(c.certificate, holder, expires)
}

func sign(pair tls.Certificate, holder Identity, expires time.Time) (string, error) {
	var method jwt.SigningMethod
	switch key := pair.PrivateKey.(type) {
	case *ecdsa.PrivateKey:
		method = jwt.GetSigningMethod(fmt.Sprint("ES", min(key.Params().BitSize, 512)))
	case *rsa.PrivateKey:
		method = jwt.SigningMethodPS256
	case ed25519.PrivateKey:
		method = jwt.SigningMethodEdDSA
	}
	if method == nil {
		return "", errors.New("this kind of key cannot sign a token")
	}
	return jwt.NewWithClaims(method, claims{
		RegisteredClaims: jwt.RegisteredClaims{Subject: holder.Name, Audience: []string{audience}, ExpiresAt: jwt.NewNumericDate(expires)},
		Role:             holder.Role.String(), Prefixes: holder.Prefixes, Chain: pair.Certificate,
	}).SignedString(pair.PrivateKey)
}

var tokenParser = jwt.NewParser(jwt.WithValidMethods([]string{"ES256", "ES384", "ES512", "PS256", "EdDSA"}),
	jwt.WithAudience(audience), jwt.WithExpirationRequired())

// maxTokenBytes bounds the work that a caller can cause before it is known.
const maxTokenBytes = 16 << 10

func (f *Folder) readToken(token string) (Identity, error) {
	if len(token) > maxTokenBytes {
		return Identity{}, errors.New("it is too long")
	}
	var c claims
	var signer Identity
	var certified time.Time // until when the signer is
	_, err := tokenParser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) {
		chain, err := x509.ParseCertificates(bytes.Join(c.Chain, nil))
		if err != nil {
			return nil, err
		}
		if signer, err = verify(chain, x509.VerifyOptions{Roots: f.current().authorities}); err != nil {
			return nil, err
		}
		certified = chain[0].NotAfter
		return chain[0].PublicKey, nil
	})
	if err != nil {
		return Identity{}, err
	}
	holder := Identity{Name: c.Subject, Prefixes: c.Prefixes, Signer: signer.Name, Expires: c.ExpiresAt.Time}
	if certified.Before(holder.Expires) {
		holder.Expires = certified
	}
	if holder.Role, err = ParseRole(c.Role); err != nil {
		return Identity{}, err
	}
	return holder, signer.mayVouchFor(holder)
}

// Authenticate identifies the sender of a request that came through [Folder.ServerConfig],
// by its Authorization header or else by its certificate.
func (f *Folder) Authenticate(connection *tls.ConnectionState, authorization string) (id Identity, err error) {
	scheme, token, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	switch {
	case strings.EqualFold(scheme, "Bearer"):
		if id, err = f.readToken(strings.TrimSpace(token)); err != nil {
			err = fmt.Errorf("the token is refused: %w; 'takt token' makes a new one", err)
		}
	case scheme != "":
		err = errors.New("the Authorization header must be 'Bearer TOKEN'")
	case connection != nil && len(connection.VerifiedChains) > 0:
		id, err = identityOf(connection.VerifiedChains[0][0])
	default:
		err = errors.New("this server needs a client certificate, or a bearer token from 'takt token'")
	}
	if err == nil {
		err = f.Admits(id)
	}
	if err != nil {
		return Identity{}, err
	}
	return id, nil
}
