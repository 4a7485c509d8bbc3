// Calls to the runner. Paths are relative, so the page also works below a proxy's prefix.
"use strict";

const tokenKey = "weir-token";
const requestTimeoutMs = 15000;

class ApiError extends Error {
  /** @param {number} status @param {{code?: string, problem: string, fix?: string}} error */
  constructor(status, error) {
    super(error.problem);
    this.status = status;
    this.code = error.code;
    this.fix = error.fix;
  }
}

/**
 * @template T
 * @param {"GET" | "POST"} method
 * @param {string} route
 * @param {Record<string, string | number>} [parameters] empty ones are left out
 * @returns {Promise<T>}
 */
async function api(method, route, parameters = {}) {
  const query = new URLSearchParams(
    Object.entries(parameters)
      .filter(([, value]) => value !== "")
      .map(([name, value]) => [name, String(value)]),
  );
  const token = sessionStorage.getItem(tokenKey);
  const response = await fetch(`api/v1${route}?${query}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(requestTimeoutMs),
  }).catch(() => {
    throw new ApiError(0, { problem: "the runner doesn't answer" });
  });
  if (!response.ok) {
    const body = await response.json().catch(() => null);
    throw new ApiError(response.status, body?.error ?? { problem: `HTTP ${response.status}` });
  }
  return response.json();
}
