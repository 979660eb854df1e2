// The bundle holds the CommonJS build, whose names only a static import can reach.
export { Language, Parser } from 'web-tree-sitter';
