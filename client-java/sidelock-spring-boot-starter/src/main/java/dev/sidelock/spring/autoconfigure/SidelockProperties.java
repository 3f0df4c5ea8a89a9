package dev.sidelock.spring.autoconfigure;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.Assert;

/**
 * The starter's settings. None is required.
 *
 * @param socket Path of the daemon's socket. By default $SIDELOCK_SOCKET, else the default socket.
 * @param clientName Name shown to whoever finds a key busy. By default spring.application.name.
 * @param requireClusterScope Whether to treat a store that covers only this host as unavailable.
 * @param acquireTimeout How long WithLock and the template's named locks wait, unless they say.
 * @param interruptOnLoss Whether to interrupt a method's thread when its lock is lost.
 */
@ConfigurationProperties("sidelock")
public record SidelockProperties(
    String socket,
    String clientName,
    @DefaultValue("false") boolean requireClusterScope,
    @DefaultValue("10s") Duration acquireTimeout,
    @DefaultValue("false") boolean interruptOnLoss) {
  public SidelockProperties {
    Assert.isTrue(!acquireTimeout.isNegative(), "sidelock.acquire-timeout must not be negative");
  }
}
