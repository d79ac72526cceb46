package arcvalues

// The values by which Paddock's chart gives what ARC's legacy mode gave unasked.
const (
	DockerDaemon = "defaultDockerDaemon"
	TeamsTrust   = "teamsTrustEachOther"
)

// What each of them exposes, and how to do without it.
const (
	RootExposes = "every job with a Docker sidecar is root on its node, and can read its neighbors' secrets; " +
		"remove it for rootless Docker, and set dockerDaemon: Root on only the pools that need that"
	TrustExposes = "each of the namespaces that share a scope can take the others' jobs, with their secrets; " +
		"remove it once each has scopes of its own, or allowed-labels or allowed-groups"
)

// isOnlyForScaleSets is true of the values of ARC's other controller, whose teams write their whole pods and bring
// their own credentials.
func (c *conversion) isOnlyForScaleSets() bool {
	return Get[bool](c.Values, "scaleSets.enabled") && !c.hasAny("authSecret", "githubWebhookServer", "syncPeriod",
		"certManagerEnabled", "githubEnterpriseServerURL", "image.actionsRunnerRepositoryAndTag",
		"image.dindSidecarRepositoryAndTag")
}

// keepReliance writes what jobs may have relied on, since a file does not show whether they did.
func (c *conversion) keepReliance() {
	if c.isOnlyForScaleSets() {
		return
	}
	if !has(c.Values, DockerDaemon) {
		c.Values[DockerDaemon] = "Root"
		c.note("", "%s: Root has been added, as under ARC: %s", DockerDaemon, RootExposes)
	}
	if !has(c.Values, TeamsTrust) {
		c.Values[TeamsTrust] = true
		c.note("", "%s: true has been added, as under ARC: %s", TeamsTrust, TrustExposes)
	}
	c.note("", "no value gives jobs the default service account's token or the registration token, as ARC did; "+
		"a pool asks with automountServiceAccountToken: true or imageFlavor: SelfRegistering, "+
		`and "paddock migrate" names those that may need to`)
}
