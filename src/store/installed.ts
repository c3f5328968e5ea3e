// Apart from home.ts, which the status line loads and which therefore stays light.
import { isFolder } from "../system/files.ts";
import { marketplaceFolder } from "./home.ts";

export const isPluginInstalled = (home: string): boolean => isFolder(marketplaceFolder(home));
