import unruly from "../../fixtures/unruly.ts";
import gadget from "./gadget.ts";

export default [gadget, unruly];
