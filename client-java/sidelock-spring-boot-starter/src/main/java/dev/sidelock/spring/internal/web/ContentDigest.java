package dev.sidelock.spring.internal.web;

import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.Part;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.Principal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Calendar;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Date;
import java.util.HexFormat;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TimeZone;
import java.util.stream.Stream;
import org.springframework.core.io.InputStreamSource;
import org.springframework.core.io.Resource;
import org.springframework.http.HttpEntity;
import org.springframework.ui.Model;
import org.springframework.util.ClassUtils;
import org.springframework.util.ObjectUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.validation.Errors;
import org.springframework.web.bind.support.SessionStatus;
import org.springframework.web.context.request.WebRequest;
import org.springframework.web.multipart.MultipartFile;
import org.springframework.web.util.UriBuilder;

/**
 * A digest of what objects contain, the same in every JVM. It reads fields itself, because {@code
 * hashCode} and JSON libraries differ between the instances of a fleet.
 */
final class ContentDigest {
  /** Deeper than any request body, and well short of overflowing the stack. */
  private static final int DEEPEST = 200;

  /** The request's machinery, and streams, which reading would take from the method. */
  private static final List<Class<?>> SKIPPED =
      List.of(
          ServletRequest.class,
          ServletResponse.class,
          HttpSession.class,
          WebRequest.class,
          Principal.class,
          Errors.class,
          Model.class,
          SessionStatus.class,
          UriBuilder.class,
          InputStream.class,
          OutputStream.class,
          Reader.class,
          Writer.class);

  private static final ClassValue<List<Field>> FIELDS =
      new ClassValue<>() {
        @Override
        protected List<Field> computeValue(Class<?> type) {
          return Stream.<Class<?>>iterate(type, up -> !isJdk(up), Class::getSuperclass)
              .flatMap(up -> Stream.of(up.getDeclaredFields()))
              .filter(field -> !Modifier.isStatic(field.getModifiers()) && !field.isSynthetic())
              .filter(field -> !field.getName().startsWith("$") && field.trySetAccessible())
              .sorted(Comparator.comparing(Field::getName))
              .toList();
        }
      };

  private final MessageDigest sha = sha256();
  private final Set<Object> path;

  private ContentDigest(Set<Object> path) {
    this.path = path;
  }

  /** 32 hexadecimal digits. */
  static String of(Object... values) {
    ContentDigest digest = new ContentDigest(Collections.newSetFromMap(new IdentityHashMap<>()));
    try {
      for (Object value : values) {
        digest.add(value);
      }
    } catch (IOException e) {
      throw new UncheckedIOException("@RepeatLock cannot read an upload", e);
    }
    return HexFormat.of().formatHex(digest.sha.digest(), 0, 16);
  }

  private void add(Object value) throws IOException {
    if (value == null) {
      token("null", "");
    } else if (value instanceof CharSequence || value instanceof Character) {
      token("text", value);
    } else if (value instanceof Enum<?> constant) {
      token("text", constant.name());
    } else if (value instanceof BigDecimal number) {
      token("value", number.stripTrailingZeros());
    } else if (value instanceof Double || value instanceof Float) {
      // Double.toString changed in Java 19.
      token("value", Double.toHexString(((Number) value).doubleValue()));
    } else if (value instanceof Date date) {
      token("time", date.getTime());
    } else if (value instanceof Calendar calendar) {
      token("time", calendar.getTimeInMillis());
    } else if (value instanceof TimeZone zone) {
      token("value", zone.getID());
    } else if (value instanceof byte[] bytes) {
      token("bytes", bytes.length);
      sha.update(bytes);
    } else if (SKIPPED.stream().noneMatch(type -> type.isInstance(value))) {
      addOnce(value);
    }
  }

  private void addOnce(Object value) throws IOException {
    if (!path.add(value)) {
      token("cycle", "");
      return;
    }
    if (path.size() > DEEPEST) {
      throw new IllegalArgumentException(
          "@RepeatLock cannot digest an argument nested over %d deep; implement RedisKeyNameLock"
              .formatted(DEEPEST));
    }
    addParts(value);
    path.remove(value);
  }

  private void addParts(Object value) throws IOException {
    if (value instanceof MultipartFile file) {
      upload(file.getOriginalFilename(), file);
    } else if (value instanceof Part part) {
      upload(part.getSubmittedFileName(), part::getInputStream);
    } else if (value instanceof Resource resource) {
      upload(resource.getFilename(), resource.isOpen() ? InputStream::nullInputStream : resource);
    } else if (value instanceof HttpEntity<?> entity) {
      add(entity.getBody());
    } else if (value instanceof Optional<?> optional) {
      add(optional.orElse(null));
    } else if (value instanceof Map<?, ?> map) {
      inAnyOrder(map.entrySet());
    } else if (value instanceof Map.Entry<?, ?> entry) {
      inOrder(Arrays.asList(entry.getKey(), entry.getValue()));
    } else if (value instanceof Set<?> set) {
      inAnyOrder(set);
    } else if (value instanceof Collection<?> list) {
      inOrder(list);
    } else if (value.getClass().isArray()) {
      inOrder(Arrays.asList(ObjectUtils.toObjectArray(value)));
    } else if (isJdk(value.getClass())) {
      String text = value.toString();
      boolean isAddress = text.equals(ObjectUtils.identityToString(value));
      token("value", isAddress ? "" : text);
    } else {
      fields(value);
    }
  }

  private void fields(Object value) throws IOException {
    Class<?> type = ClassUtils.getUserClass(value);
    token("object", type.isSynthetic() ? "" : type.getName());
    for (Field field : FIELDS.get(type)) {
      token("field", field.getName());
      add(ReflectionUtils.getField(field, value));
    }
  }

  private void inOrder(Collection<?> values) throws IOException {
    token("list", values.size());
    for (Object value : values) {
      add(value);
    }
  }

  private void inAnyOrder(Collection<?> values) throws IOException {
    List<byte[]> digests = new ArrayList<>();
    for (Object value : values) {
      ContentDigest each = new ContentDigest(path);
      each.add(value);
      digests.add(each.sha.digest());
    }
    token("set", digests.size());
    digests.stream().sorted(Arrays::compare).forEach(sha::update);
  }

  private void upload(String fileName, InputStreamSource content) throws IOException {
    token("upload", fileName);
    try (InputStream bytes = content.getInputStream()) {
      token("size", bytes.transferTo(new DigestOutputStream(OutputStream.nullOutputStream(), sha)));
    }
  }

  /** The length keeps ("ab", "c") apart from ("a", "bc"). */
  private void token(String kind, Object value) {
    String text = String.valueOf(value);
    sha.update((kind + text.length() + ':' + text).getBytes(StandardCharsets.UTF_8));
  }

  private static boolean isJdk(Class<?> type) {
    ClassLoader loader = type.getClassLoader();
    return loader == null || loader == ClassLoader.getPlatformClassLoader();
  }

  private static MessageDigest sha256() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("every JVM has SHA-256", e);
    }
  }
}
