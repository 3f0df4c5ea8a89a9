/** Takes a lock and holds it for a call, its transaction and its future. Not for applications. */
package dev.sidelock.spring.internal.hold;
