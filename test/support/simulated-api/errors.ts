export class ApiError extends Error {
  readonly status: number;
  readonly type: string;

  constructor(status: number, type: string, message: string) {
    super(message);
    this.status = status;
    this.type = type;
  }
}

/** Ends the request with a 400. */
export function refuse(message: string): never {
  throw new ApiError(400, "invalid_request_error", message);
}
