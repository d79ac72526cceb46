// @ts-check
// An action that calls GitHub's clients as actions/cache and actions/upload-artifact do, and prints the outcome.
/** @param {string} name @returns {string} */
const input = name => process.env[`INPUT_${name.toUpperCase()}`] ?? '';

/** @type {Record<string, (paths: string[], key: string) => Promise<string>>} */
const operations = {
  save: async (paths, key) => await (await import('@actions/cache')).saveCache(paths, key) > 0 ? 'saved' : 'not saved',
  restore: async (paths, key) =>
    await (await import('@actions/cache')).restoreCache(paths, key, [input('restore-key')].filter(Boolean)) ?? 'miss',
  upload: async (paths, name) =>
    `artifact ${(await (await import('@actions/artifact')).default.uploadArtifact(name, paths, '.')).id}`,
};
console.log(`protocol: ${process.env.ACTIONS_CACHE_SERVICE_V2 ? 'newer' : 'older'}`);
console.log(`outcome: ${await operations[input('do')]([input('path')], input('key'))}`);
