// A client of hopsolve-server. Requests and responses are the messages of proto/, as plain objects.

import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const definition = loadSync("hopsolve/v1/solver.proto", {
  includeDirs: [resolve(import.meta.dirname, "../../proto")],
  keepCase: true,
  longs: String, // a seed may not fit in a Number
  enums: String,
  defaults: true,
});
const { SolverService } = grpc.loadPackageDefinition(definition).hopsolve.v1;
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|\[::1\]):\d+$/i;

export class Client {
  #stub;
  #metadata = new grpc.Metadata();
  #retrySeconds;

  /** TLS is used when there is a `caFile`, or a token that would leave this machine. */
  constructor(
    address = "127.0.0.1:50051",
    {
      token = process.env.HOPSOLVE_TOKEN?.trim(),
      caFile = process.env.HOPSOLVE_CA_FILE,
      tls = Boolean(caFile || (token && !LOOPBACK.test(address))),
      retrySeconds = 120,
    } = {},
  ) {
    if (token) {
      // Checked here, as gRPC's own error would show the token.
      if (!/^[!-~]+$/.test(token)) throw new Error("a token is printable ASCII, with no spaces");
      this.#metadata.set("authorization", `Bearer ${token}`);
    }
    const credentials = tls
      ? grpc.credentials.createSsl(caFile ? readFileSync(caFile) : null)
      : grpc.credentials.createInsecure();
    this.#stub = new SolverService(address, credentials, {
      "grpc.max_receive_message_length": -1,
      "grpc.enable_http_proxy": Number(!LOOPBACK.test(address)),
    });
    this.#retrySeconds = retrySeconds;
  }

  /** Call a unary method by name. A busy server is retried after the delay that it requests. */
  async call(method, request) {
    const send = promisify(this.#stub[method]).bind(this.#stub);
    const retryDeadline = Date.now() + 1000 * this.#retrySeconds;
    for (;;) {
      try {
        return await send(request, this.#metadata);
      } catch (error) {
        const delay = Number(error.metadata?.get("grpc-retry-pushback-ms")[0]);
        if (!(Date.now() + delay < retryDeadline)) throw error;
        await sleep(delay * (1 + Math.random() / 2));
      }
    }
  }

  async solve(problem, options = {}) {
    return (await this.call("Solve", { problem, options })).result;
  }

  /** Return one result per problem, in order. An invalid problem's has STOPPED_BY_ERROR. */
  async solveBatch(problems, options = {}) {
    return (await this.call("SolveBatch", { problems, options })).results;
  }

  close() {
    this.#stub.close();
  }
}
