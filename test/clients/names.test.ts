import { expect, test } from "vitest";
import { CLIENTS } from "../../src/clients/index.ts";
import { CLIENT_NAMES } from "../../src/clients/names.ts";

test("--client takes the name of every client, and no other", () => {
  expect(CLIENT_NAMES.toSorted()).toEqual(CLIENTS.map(({ name }) => name).toSorted());
});
