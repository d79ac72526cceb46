package token

import (
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAJobWritesToOneRefAndReadsThatFirst(t *testing.T) {
	const repository = "7@token.actions.githubusercontent.com"
	for scopes, want := range map[string]Grant{
		`[{"Scope": "main", "Permission": 1}, {"Scope": "pull", "Permission": 3}]`: {repository, []string{"pull", "main"}, "pull"},
		`[{"Scope": "a", "Permission": 3}, {"Scope": "b", "Permission": 3}]`:       {repository, []string{"a", "b"}, "a"},
		`[{"Scope": "main", "Permission": 1}]`:                                     {repository, []string{"main"}, ""},
		`[{"Scope": "main", "Permission": 2}]`:                                     {repository, nil, "main"},
	} {
		grant, err := claims{jwt.RegisteredClaims{Issuer: GitHub}, "7", scopes}.grant()
		require.NoError(t, err, scopes)
		assert.Equal(t, want, grant, scopes)
	}
}

func TestClaimsWithoutARepositoryOrScopesGrantNothing(t *testing.T) {
	for about, c := range map[string]claims{
		"an OIDC token": {RepositoryID: "7"}, "no repository": {Scopes: "[]"}, "an id that is no whole number": {RepositoryID: "-7", Scopes: "[]"},
	} {
		_, err := c.grant()
		assert.ErrorIs(t, err, ErrRefused, about)
	}
}

func TestTheSameIDAtAnotherIssuerIsAnotherRepository(t *testing.T) {
	assert.Equal(t, "7@git.corp--services-token", Repository("7", "https://Git.Corp/_services/token/"))
}
