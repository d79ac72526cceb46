package credentials

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/github"
)

func TestTeamsMayNameOnlyAllowedHosts(t *testing.T) {
	store := &Store{Own: github.Credential{EnterpriseURL: "https://own.example"}, AllowedHosts: []string{"*.ghe.com", "Git.example", "http://plain.example"}}
	for credential, allowed := range map[github.Credential]bool{
		{EnterpriseURL: "https://own.example"}:                              true,
		{EnterpriseURL: "https://octo.ghe.com"}:                             true,
		{EnterpriseURL: "https://git.example"}:                              true,
		{EnterpriseURL: "http://plain.example"}:                             true,
		{EnterpriseURL: "http://git.example"}:                               false,
		{EnterpriseURL: "https://git.example:8443"}:                         false,
		{EnterpriseURL: "https://notghe.com"}:                               false,
		{EnterpriseURL: "https://octo.ghe.com.example"}:                     false,
		{APIURL: "https://git.example", RunnerURL: "https://other.example"}: false,
	} {
		assert.Equal(t, allowed, store.checkHosts(credential) == nil, credential.EnterpriseURL+credential.RunnerURL)
	}
}
