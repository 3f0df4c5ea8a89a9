package dev.sidelock.springtest;

import static org.assertj.core.api.Assertions.assertThat;

import dev.sidelock.processor.LockProcessor;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ProcessorTest {
  @TempDir Path folder;

  @Test
  void itIsFoundOnTheClassPathAndChecksEveryKindOfAnnotation() throws IOException {
    Javac javac =
        Javac.compile(
            folder,
            """
        enum Type implements OrderType { A; public String getCode() { return "a"; } }
        @Retention(RetentionPolicy.RUNTIME) @Repeatable(Ours.class) @LockOrder(orderType = "") @interface Our { Type orderType(); String fieldId() default ""; }
        @Retention(RetentionPolicy.RUNTIME) @interface Ours { Our[] value(); }
        @Retention(RetentionPolicy.RUNTIME) @LockOrder(orderType = "a") @interface Alias {
          @org.springframework.core.annotation.AliasFor(annotation = LockOrder.class, attribute = "fieldOrderNo") String value(); }
        interface Service {
          @Our(orderType = Type.A, fieldId = "#id") @Our(orderType = Type.A, fieldId = "#ours") void a(long id);
          @Alias("#alias") void b(long id);
          interface Nested {
            @WithLock(key = "#key", keys = {"#id", "#keys"}, expire = "#{#expire}", acquireTimeout = "${any:#x}") void c(long id);
            @WithLock(expire = "PT5S", acquireTimeout = "10 s") @RepeatLock(window = "#window") void d(long id);
          }
        }
        """,
            "-proc:full");

    assertThat(javac.errors())
        .map(error -> error.replaceAll(".* no parameter (#\\w+).*", "$1"))
        .containsExactlyInAnyOrder("#ours", "#alias", "#key", "#keys", "#expire", "#window");
  }

  @Test
  void anAnnotationThatWouldLockNothingFailsTheBuild() throws IOException {
    Javac javac =
        Javac.compile(
            folder,
            """
        @WithLock @interface Unretained {}
        @WithLock @Retention(RetentionPolicy.SOURCE) @interface Inner {}
        @Inner @Retention(RetentionPolicy.RUNTIME) @interface Outer {}
        @WithLock @Retention(RetentionPolicy.RUNTIME) @interface Sound {}
        @Sound class Service {
          @Unretained void a() {}
          @Unretained void b() {}
          @Outer void c() {}
          @Sound void d() {}
        }
        """,
            "-processor",
            LockProcessor.class.getName());

    assertThat(javac.errors())
        .satisfiesExactly(
            error -> assertThat(error).contains("on a class locks nothing"),
            error ->
                assertThat(error).contains("@Unretained locks nothing until it has @Retention"),
            error -> assertThat(error).contains("@Inner locks nothing"));
  }

  @Test
  void itWarnsOfEachCallThatBypassesTheProxy() throws IOException {
    Javac javac =
        Javac.compile(
            folder,
            """
        interface Api { @WithLock void inherited(); }
        class Service implements Api {
          Service self;
          @WithLock void locked() {}
          void locked(int overload) {}
          public void inherited() {}
          void calls(Service other) {
            locked();
            this.locked();
            inherited();
            Runnable reference = this::locked;
            new Object() { void inner() { Service.this.locked(); } };
            self.locked();
            other.inherited();
            locked(1);
          }
          @SuppressWarnings("sidelock") void knowingly() { locked(); }
        }
        class Subclass extends Service {
          @Override void locked() { super.locked(); }
          void other() { super.locked(); }
        }
        """,
            "-processor",
            LockProcessor.class.getName());

    assertThat(javac.errors()).isEmpty();
    assertThat(javac.warnings())
        .allMatch(warning -> warning.contains("bypasses the proxy"))
        .map(warning -> warning.split(" -> ")[0])
        .containsExactly(
            "locked();",
            "this.locked();",
            "inherited();",
            "Runnable reference = this::locked;",
            "new Object() { void inner() { Service.this.locked(); } };",
            "void other() { super.locked(); }");
  }
}
