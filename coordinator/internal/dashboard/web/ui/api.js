// Calls the coordinator. The session's cookie goes along by itself.

export class Refusal extends Error {
  constructor(status, body) {
    const problems = body.problems ?? [];
    super(problems.map((p) => [p.field, p.message].filter(Boolean).join(": ")).join("\n") || body.message);
    Object.assign(this, { status, problems });
  }
}

export async function call(method, path, body) {
  const reply = await fetch(path, { method, headers: body && { "Content-Type": "application/json" }, body: body && JSON.stringify(body) });
  const value = await reply.json().catch(() => ({ message: reply.statusText }));
  if (!reply.ok) throw new Refusal(reply.status, value);
  return value;
}

export function get(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return call("GET", given.size ? `${path}?${given}` : path);
}

// url`/v1/machines/${name}` escapes what is put in.
export const url = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

// session.me is the token that is signed in.
export const session = { me: null, get canAct() { return this.me?.role === "admin"; } };

// changed asks for the page to be read again.
export const changed = () => dispatchEvent(new Event("drover:changed"));
