// A promise-based client for the guide daemon. Copy it into your extension as it is; it needs
// the "nativeMessaging" permission. Apache-2.0.

const HOST = "org.optimizationguide";
const runtime = (globalThis.browser ?? globalThis.chrome).runtime;

/** `name` is one of the daemon's errors, such as "ModelFileNotAvailable", or "HostUnavailable". */
export class GuideError extends Error {
  constructor(name, message) {
    super(message);
    this.name = name;
  }
}

export class Guide {
  #port = null;
  #pending = new Map();
  #nextId = 1;

  classify(target, text, options = {}) {
    return this.call("Classify", { target, text, ...options });
  }

  /** `image` is a file as a Blob, a data: URL such as captureVisibleTab gives, or base64. */
  async classifyImage(target, image, options = {}) {
    const text = image instanceof Blob ? await asDataUrl(image) : image;
    const base64 = text.replace(/^data:[^,]*;base64,/, "");
    return this.call("ClassifyImage", { target, image: base64, ...options });
  }

  getTopics(hosts) {
    return this.call("GetTopics", { hosts });
  }

  getStatus() {
    return this.call("GetStatus");
  }

  /** Resolves with the reply's parameters. Calls may overlap. */
  call(method, parameters = {}) {
    return new Promise((resolve, reject) => {
      const request = { id: this.#nextId++, method, parameters };
      this.#send({ request, resolve, reject, mayRetry: true });
    });
  }

  #send(call) {
    this.#port ??= this.#connect();
    this.#port.postMessage(call.request);
    this.#pending.set(call.request.id, call);
  }

  #connect() {
    const port = runtime.connectNative(HOST);
    port.onMessage.addListener((reply) => this.#settle(reply));
    port.onDisconnect.addListener(() => this.#recover(port.error ?? runtime.lastError));
    return port;
  }

  #settle({ id, error, parameters }) {
    const call = this.#pending.get(id);
    this.#pending.delete(id);
    if (error) {
      const message = parameters.message ?? JSON.stringify(parameters);
      call?.reject(new GuideError(error.split(".").pop(), message));
    } else {
      call?.resolve(parameters);
    }
  }

  // Questions change nothing, so each is safe to ask once more of a new host.
  #recover(cause) {
    const unanswered = [...this.#pending.values()];
    this.#port = null;
    this.#pending.clear();
    for (const call of unanswered) {
      if (call.mayRetry) {
        this.#send({ ...call, mayRetry: false });
      } else {
        call.reject(hostUnavailable(cause));
      }
    }
  }
}

function asDataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

function hostUnavailable(cause) {
  return new GuideError(
    "HostUnavailable",
    `${cause?.message ?? "The host has exited."} Install optimization-guide and run ` +
      `"guide browser install --extension-id ${runtime.id}". "guide doctor" finds other causes.`,
  );
}
