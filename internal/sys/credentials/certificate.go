package credentials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// ServingCert is a server's certificate and key, and the certificate of the authority that has signed it, in PEM.
type ServingCert struct{ CA, Cert, Key []byte }

// NewServingCert generates a certificate that is valid for loopback and for the given addresses. It has an authority of its own,
// since strict TLS libraries such as rustls refuse a server whose certificate is an authority's.
func NewServingCert(addresses ...net.IP) (ServingCert, error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, err); err != nil {
		return ServingCert{}, err
	}
	template := certificateFor("rollcall-ca", x509.KeyUsageCertSign)
	template.IsCA = true
	caDER, err := x509.CreateCertificate(rand.Reader, template, template, caKey.Public(), caKey)
	if err != nil {
		return ServingCert{}, err
	}
	ca, err := x509.ParseCertificate(caDER) // Unlike the template, it has the key identifier that the server's must name.
	if err != nil {
		return ServingCert{}, err
	}
	server := certificateFor("rollcall", x509.KeyUsageDigitalSignature)
	server.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	server.DNSNames, server.IPAddresses = []string{"localhost"}, append([]net.IP{net.IPv4(127, 0, 0, 1)}, addresses...)
	serverDER, err := x509.CreateCertificate(rand.Reader, server, ca, key.Public(), caKey)
	if err != nil {
		return ServingCert{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return ServingCert{CA: toPEM(caDER), Cert: toPEM(serverDER), Key: keyPEM}, err
}

func certificateFor(name string, usage x509.KeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: usage, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 1, 0),
	}
}

func toPEM(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}) }
