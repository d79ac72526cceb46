// @ts-check
// Paddock sends the cache calls of Node actions to the cluster's cache. A pool opts out with "cache: false".
'use strict';
const env = process.env;
/** @typedef {import('http')} HTTP */
/** @typedef {import('http').RequestOptions} Options */
/** @typedef {import('http').ClientRequest} Request */
/** @typedef {(response: import('http').IncomingMessage) => void} Callback */
/** @typedef {{url: URL, usable: () => boolean, send: (options: Options, callback?: Callback) => Request}} Cache */

/** @param {{url: string, ca?: string}} server */
function main(server) {
  // Only an action has the token. GitHub alone enforces a restricted mode.
  if (!env.ACTIONS_RUNTIME_TOKEN || (env.ACTIONS_CACHE_MODE || 'write') !== 'write') return;
  try {
    const cache = connect(server);
    if (require.main === module) return probe(cache);
    reroute(cache);
    const isBuild = env.GITHUB_ACTION_REPOSITORY === 'docker/build-push-action' && !env.STATE_isPost;
    if (isBuild && !env.PADDOCK_SECOND_BUILD) serveBuildKit(cache);
  } catch (error) {
    console.error(`The cluster's cache is not used: ${error}`);
  }
}

/** @param {{url: string, ca?: string}} server @returns {Cache} */
function connect(server) {
  const https = require('https'), request = https.request, url = new URL(server.url);
  const agent = new https.Agent({ca: server.ca, keepAlive: true, timeout: 30000});
  /** @type {boolean | undefined} */
  let isUsable;
  return {
    url,
    usable: () => isUsable === undefined ? (isUsable = ask()) : isUsable,
    send({method, path, headers}, callback) {
      const sent = request(url, {method, path, headers, agent}, callback);
      // At this code clients go on to GitHub, or give up.
      const fail = () => sent.destroy(Object.assign(new Error("the cluster's cache has stalled"), {code: 'ESTALLED'}));
      let moved = 0;
      const count = () => sent.socket ? sent.socket.bytesRead + sent.socket.bytesWritten : 0;
      const isStalled = () => count() - moved < 2 ** 20 && !(sent.socket && sent.socket.isPaused()); // By a slow reader.
      const watchdog = setInterval(() => isStalled() ? fail() : moved = count(), 10000).unref();
      if (isUsable === false) process.nextTick(fail);
      return sent.on('socket', () => moved = count()).on('error', () => isUsable = false)
        .on('close', () => clearInterval(watchdog));
    },
  };
}

/** A request cannot wait for an answer, so a second process asks. @returns {boolean} */
function ask() {
  const {status, stdout} = require('child_process').spawnSync(process.execPath, [__filename],
    {env: {ACTIONS_RUNTIME_TOKEN: env.ACTIONS_RUNTIME_TOKEN}, timeout: 15000});
  console.error(status === 0 ? "Using the cluster's cache." : `Using GitHub's cache, not the cluster's: ${stdout}`);
  return status === 0;
}

/** @param {Cache} cache */
function probe(cache) {
  /** @param {string} cause */
  const end = cause => process.stdout.write(cause, () => process.exit(cause ? 1 : 0));
  setTimeout(end, 3000, 'no answer within 3 seconds');
  cache.send({path: '/usable', headers: {authorization: `Bearer ${env.ACTIONS_RUNTIME_TOKEN}`}}, response =>
    response.statusCode === 200 ? end('') : response.on('data', body => end(String(body).trim())))
    .on('error', error => end(error.message)).end();
}

/** @param {Cache} cache */
function reroute(cache) {
  const github = [env.ACTIONS_RESULTS_URL, env.ACTIONS_CACHE_URL].map(url => url && new URL(url).hostname);
  const call = /\/(twirp\/github\.actions\.results\.api\.v1\.CacheService|_apis\/artifactcache)\/.*/;
  for (const client of /** @type {HTTP[]} */ ([require('http'), require('https')])) {
    const request = client.request;
    client.request = /** @type {HTTP['request']} */ (/** @param {[Options, Callback]} args */ (...args) => {
      const [options, callback] = args, {method, path, headers, hostname, host} = options || {};
      const name = hostname || host || '', match = name && github.includes(name) && call.exec(path || '');
      if (match && cache.usable()) return cache.send({method, headers, path: match[0]}, callback);
      const isBlob = name === cache.url.hostname && /^\/blobs\//.test(path || '');
      return isBlob ? cache.send(options, callback) : request(...args);
    });
  }
}

/** @param {Cache} cache */
function serveBuildKit(cache) {
  const inputs = ['INPUT_CACHE-FROM', 'INPUT_CACHE-TO'];
  /** @param {string} line */
  const isOurs = line => /(^|,)type=gha(,|$)/.test(line.trim()) && !/(^|,)url(_v2)?=/.test(line);
  const lines = inputs.map(name => (env[name] || '').split('\n'));
  const nic = (require('os').networkInterfaces().eth0 || []).find(a => String(a.family).endsWith('4'));
  if (!lines.some(input => input.some(isOurs)) || !nic || !isBuilderInPod() || !cache.usable()) return;
  const relay = require('http').createServer(relayTo(cache, prepareSecondBuild()))
    .on('connection', socket => socket.unref()).listen(0).unref();
  const url = `http://${nic.address}:${/** @type {import('net').AddressInfo} */ (relay.address()).port}/`;
  // With a token for GitHub's API, BuildKit would leave out the layers that GitHub's cache has.
  // The action fills in an empty ghtoken. Only buildx reads the second spelling, and it takes the last.
  const more = [`,url=${url},url_v2=${url}`, `,url=${url},url_v2=${url},ghtoken=none,GHTOKEN=,ignore-error=true`];
  inputs.forEach((name, i) => env[name] = lines[i].map(line => isOurs(line) ? line.trim() + more[i] : line).join('\n'));
}

/** @param {Cache} cache @param {() => void} onFailure @returns {import('http').RequestListener} */
function relayTo(cache, onFailure) {
  return (request, response) => {
    if (!request.headers.host) return void response.writeHead(400).end();
    const isDownload = request.method === 'GET' && String(request.url).startsWith('/blobs/');
    // BuildKit would try for minutes after a broken connection or a 429, but not after this status.
    const fail = () => {
      onFailure();
      response.headersSent ? response.destroy() : response.writeHead(507).end('{}');
    };
    const headers = Object.assign({}, request.headers, {host: cache.url.host, 'paddock-relay': request.headers.host});
    request.pipe(cache.send({method: request.method, path: request.url, headers}, answer => {
      const status = answer.statusCode || 0;
      if (status >= 500 || status === 429 || status === 404 && isDownload) onFailure();
      answer.on('aborted', () => response.destroyed || fail());
      require('stream').pipeline(answer, response.writeHead(status === 429 ? 507 : status, answer.headers), () => {});
    })).on('error', fail);
  };
}

/** BuildKit cannot do without a layer that it has chosen. @returns {() => void} What to call when the cache fails. */
function prepareSecondBuild() {
  const options = {stdio: /** @type {const} */ ('inherit'), env: Object.assign({PADDOCK_SECOND_BUILD: 'true'}, env)};
  const write = process.stdout.write.bind(process.stdout);
  let hasFailed = false;
  process.stdout.write = /** @type {typeof write} */ (/** @param {string} text @param {[]} rest */ (text, ...rest) =>
    write(hasFailed && typeof text === 'string' ? text.replace(/^::error::/, '::warning::') : text, ...rest));
  process.on('exit', code => {
    if (!code || !hasFailed) return;
    console.log("The cluster's cache failed during the build, so it runs again with GitHub's cache.");
    const args = process.execArgv.concat(process.argv.slice(1));
    process.exitCode = require('child_process').spawnSync(process.execPath, args, options).status === 0 ? 0 : code;
  });
  return () => hasFailed = true;
}

/** It cannot reach a job's own container, and must not show the token to a proxy. @returns {boolean} */
function isBuilderInPod() {
  const local = /^(default$|unix:|tcp:\/\/(localhost|127\.0\.0\.1):)/;
  const {stdout} = require('child_process').spawnSync('docker', ['buildx', 'inspect'].concat(env.INPUT_BUILDER || []),
    {timeout: 15000});
  const report = String(stdout), endpoints = (report.match(/^Endpoint:.*/gm) || []).map(line => line.slice(9).trim());
  const isDirect = /^Driver:\s+docker$/m.test(report) ? !env.HTTP_PROXY && !env.http_proxy :
    /^Driver:\s+docker-container$/m.test(report) && !/http_proxy/i.test(report);
  return isDirect && !(env.GITHUB_WORKSPACE || '').startsWith('/__w/') &&
    endpoints.concat(env.DOCKER_HOST || []).every(endpoint => local.test(endpoint));
}

